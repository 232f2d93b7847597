#!/bin/sh
# Stands in for a worker: sends the frames that lie beside the link by which it was started, then listens.
/bin/cat "$0.frames" >&0
exec /bin/cat >/dev/null
