"""For the slow libraries that are imported only when they are needed."""

import sys
import threading
from importlib import import_module
from types import ModuleType

_IMPORTING = threading.Lock()


def import_keeping_recursion_limit(name: str) -> ModuleType:
    """py_ecc lifts the limit so far that deeply nested input would crash the process instead of raising an error."""
    with _IMPORTING:
        limit = sys.getrecursionlimit()
        try:
            return import_module(name)
        finally:
            sys.setrecursionlimit(limit)
