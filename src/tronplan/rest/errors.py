"""The HTTP status of each error."""

from typing import Any

from tronplan.errors import ConfigError, Error, InputError, Refused
from tronplan.operations.tokenless import TooLarge

# For the API's description.
MEANINGS = {
    400: "The request is wrong. `problems` lists each mistake",
    401: "The bearer token is missing or wrong",
    403: "The policy refuses it, the server is read-only or has no wallet, or the Origin is not allowed",
    404: "Nothing has that id or key",
    409: "It conflicts with how things stand, as when the key is bound to other steps",
    413: "The request is too large",
    415: "The body is not application/json",
    421: "The server does not answer to that Host",
    422: "It was understood, but would fail on the chain",
    429: "There are too many requests without the token",
    500: "A fault in tronplan, or a queued run that could not be followed. Look the plan up before you repeat it",
    503: "The node or the database cannot be reached, or the server is stopping",
}

_BY_CODE = {
    "UNAUTHORIZED": 403,
    "POLICY_DENIED": 403,
    "APPROVAL_REQUIRED": 403,
    "NOT_FOUND": 404,
    "RATE_LIMITED": 429,
    "INTERNAL_ERROR": 500,
    "OUTCOME_UNKNOWN": 500,  # Not 502 to 504, which proxies and clients retry by themselves.
    "INTERRUPTED": 503,
    "NODE_UNAVAILABLE": 503,
    "DATABASE_UNAVAILABLE": 503,
}
_BY_CLASS = ((TooLarge, 413), (ConfigError, 409), (InputError, 400), (Refused, 409))


class HttpError(InputError):
    """A mistake in the use of HTTP itself, which has a status of its own."""

    def __init__(self, status: int, message: str, **details: Any) -> None:
        super().__init__(message, **details)
        self.status = status


class _Stopping(Error):
    default_code = "INTERRUPTED"
    default_remedy = "Ask again when it is back. Runs that are queued go on."
    retryable = True


def cut_short(*, may_have_queued: bool) -> Error:
    message = "The server stopped before it had answered."
    if may_have_queued:
        remedy = "Its run may be queued. Look it up, or repeat the request only with the same idempotency key."
        return Error(message, code="OUTCOME_UNKNOWN", remedy=remedy)
    return _Stopping(message)


def status_of(error: Error, *, is_operator: bool) -> int:
    if isinstance(error, HttpError):
        return error.status
    if error.error == "UNAUTHORIZED" and not is_operator:
        return 401
    return _BY_CODE.get(error.error) or next((status for kind, status in _BY_CLASS if isinstance(error, kind)), 422)
