"""Loads pyreqwest with an allocator that takes memory only as it is needed.

Its allocator, mimalloc, otherwise claims 1 GiB and has Linux fill it with huge pages. A first call
then clears 8 MB of them, which is slow in a virtual machine. mimalloc reads its settings from the
environment, once, when pyreqwest is imported.
"""

import importlib
import os

# MIMALLOC_ALLOW_THP=0 would turn huge pages off for the whole process, and for its children.
_SETTING = "MIMALLOC_ARENA_EAGER_COMMIT"

if _SETTING not in os.environ:
    os.environ[_SETTING] = "0"
    try:
        importlib.import_module("pyreqwest")
    finally:
        del os.environ[_SETTING]
