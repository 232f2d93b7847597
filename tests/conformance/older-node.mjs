// The suite imports `globSync`, which Node 20 lacks, for a command that is not used here. This lets it load there.

import * as fs from "node:fs";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const STAND_IN =
  "data:text/javascript,export * from 'node:fs'; export { default } from 'node:fs'; export const globSync = undefined;";

/** @type {import("node:module").ResolveHook} */
export const resolve = (specifier, context, next) => next(specifier === "fs" ? STAND_IN : specifier, context);

if (isMainThread && !("globSync" in fs)) {
  register(import.meta.url);
}
