"""The event loop that the library runs on: one for the process, on a thread of its own, apart from the host's."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process: a thread does not survive a fork.


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(32))
            threading.Thread(target=loop.run_forever, name="tronplan", daemon=True).start()
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, coroutine, _loops[os.getpid()])
