"""Puts skills and their dependencies on the path, behind the standard library, which PYTHONPATH cannot do."""

import os
import site
import sys

here: str = os.path.dirname(__file__)
with open(here + "/folders", "rb", 0) as listing:
    skills, packages = (part.split("\0") if part else [] for part in os.fsdecode(listing.read()).split("\0\0"))
sys.path.remove(here)
first: int = ([entry.endswith("-packages") for entry in sys.path] + [True]).index(True)
sys.path[first:first] = [*skills, *packages]
for folder in packages:
    site.addsitedir(folder)

# From 3.14 multiprocessing starts a server on a Unix socket in TMPDIR, whose path must leave room for it.
if sys.hexversion >= 0x030E0000 and len(os.fsencode(os.environ.get("TMPDIR", ""))) > 70:
    contexts = __import__("multiprocessing").context
    contexts._default_context._default_context = contexts.SpawnContext()

# Homebrew's Python finds its packages through the module that this one stands in front of.
if "brew" in sys.base_prefix or sys.base_prefix.startswith("/usr/local/opt/"):
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this
