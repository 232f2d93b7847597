#!/bin/sh
# Stands in for a worker: prints the file beside it on standard error, and exits as a panic does.
/bin/cat "$0.stderr" >&2
exit 101
