"""Keeps URLs out of logs. HTTP libraries log each request's, and a chat service's or a node's may hold its key."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = {"apprise", "httpcore2", "httpx2", "oauthlib", "requests", "requests_oauthlib", "urllib3"}
_quiet = ContextVar("quiet", default=False)


def _is_loud(_: logging.LogRecord) -> bool:
    return not _quiet.get()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Drop what the libraries imported so far log in this task. A host program's own requests are still logged."""
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if isinstance(logger, logging.Logger) and name.partition(".")[0] in _LIBRARIES:
            logger.addFilter(_is_loud)
    previous = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(previous)
