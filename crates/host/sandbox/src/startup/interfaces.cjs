// @ts-check
// Listing network interfaces takes a socket, and Node throws where it cannot make one. The script has none to use.
"use strict";

require("node:os").networkInterfaces = () => ({});
require("node:module").syncBuiltinESMExports();
