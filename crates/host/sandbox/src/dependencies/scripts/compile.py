"""Compiles the modules of the folder that is named, into the same layout below the working directory."""

import contextlib
import os
import py_compile
import sys
from importlib.util import cache_from_source


def main(top: str) -> None:
    # A workspace's first commands run meanwhile.
    with contextlib.suppress(OSError):
        os.nice(19)
    for folder, folders, names in os.walk(top):
        # Half of numpy and pandas is their own tests, which nothing imports.
        folders[:] = [name for name in folders if name != "tests"]
        for source in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            cached = cache_from_source(source)
            if not os.path.exists(cached):
                py_compile.compile(source, os.path.relpath(cached, top), quiet=2)


if __name__ == "__main__":
    main(sys.argv[1])
