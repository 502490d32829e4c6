"""Keeps channel URLs out of logs. HTTP libraries log each request's URL, and a chat service's URL is its password."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = {"apprise", "httpcore2", "httpx2", "oauthlib", "requests", "requests_oauthlib", "urllib3"}
_delivering = ContextVar("delivering", default=False)


def _outside_delivery(_: logging.LogRecord) -> bool:
    return not _delivering.get()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Drop what the libraries imported so far log in this task. A host program's own requests are still logged."""
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if isinstance(logger, logging.Logger) and name.partition(".")[0] in _LIBRARIES:
            logger.addFilter(_outside_delivery)
    previous = _delivering.set(True)
    try:
        yield
    finally:
        _delivering.reset(previous)
