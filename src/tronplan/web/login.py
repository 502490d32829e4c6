"""The operator's password, the sessions that it opens, and the proof that a form came from our own page."""

import math
import secrets
import time
from dataclasses import dataclass

import limits
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.requests import Request
from starlette.responses import Response

from tronplan.config.loading import Config
from tronplan.errors import ConfigError
from tronplan.model.clock import MINUTE_MS, now_ms
from tronplan.tron.crypto import sha256

PASSWORD_VARIABLE = "TRONPLAN_WEB_PASSWORD"
MIN_PASSWORD_LENGTH = 12
SESSION_MS = 8 * 60 * MINUTE_MS
SESSION_COOKIE = "tronplan_session"
LOGIN_COOKIE = "tronplan_login"  # Stands in for a session's form token until there is a session.

_GUESSES_FROM_ONE_ADDRESS = limits.parse("5 per 5 minutes")
_GUESSES_FROM_ALL = limits.parse("50 per hour")  # Addresses are cheap, and a proxy may hide them.


@dataclass(frozen=True)
class Session:
    form_token: str
    expires_ms: int


class Login:
    """Sessions are kept in memory: signing out really ends one, and a restart with a new password ends all."""

    def __init__(self, config: Config) -> None:
        self._password = config.secret(PASSWORD_VARIABLE)
        self._sessions: dict[str, Session] = {}
        self._guesses = MovingWindowRateLimiter(MemoryStorage())
        if self._password is None:
            return
        remedy = f"Set {PASSWORD_VARIABLE} to a password of its own, which no agent is given."
        if self._password.strip() == (config.secret("TRONPLAN_API_TOKEN") or "").strip() != "":
            message = f"{PASSWORD_VARIABLE} equals TRONPLAN_API_TOKEN, so an agent could approve its own plans."
            raise ConfigError(message, remedy=remedy)
        if len(self._password.strip()) < MIN_PASSWORD_LENGTH:
            raise ConfigError(f"{PASSWORD_VARIABLE} has fewer than {MIN_PASSWORD_LENGTH} characters.", remedy=remedy)

    @property
    def is_on(self) -> bool:
        return self._password is not None

    def seconds_to_wait(self, address: str) -> int:
        """Before this address may try a password. While it must wait, even the right one is not looked at."""
        windows = [self._guesses.get_window_stats(limit, key) for limit, key in _limits_on(address)]
        return max([0, *(max(1, math.ceil(w.reset_time - time.time())) for w in windows if not w.remaining)])

    def open_session(self, address: str, password: str) -> str | None:
        """The new session's cookie, if the password is right."""
        if not is_same(password, self._password):
            for limit, key in _limits_on(address):
                self._guesses.hit(limit, key)
            return None
        now, cookie = now_ms(), new_token()
        self._sessions = {key: session for key, session in self._sessions.items() if session.expires_ms > now}
        self._sessions[cookie] = Session(new_token(), now + SESSION_MS)
        return cookie

    def session_of(self, request: Request) -> Session | None:
        session = self._sessions.get(request.cookies.get(SESSION_COOKIE, ""))
        return session if session and now_ms() < session.expires_ms else None

    def close_session(self, request: Request) -> None:
        self._sessions.pop(request.cookies.get(SESSION_COOKIE, ""), None)


def _limits_on(address: str) -> list[tuple[limits.RateLimitItem, str]]:
    return [(_GUESSES_FROM_ONE_ADDRESS, address), (_GUESSES_FROM_ALL, "all")]


def new_token() -> str:
    return secrets.token_urlsafe(32)


def is_same(given: str, secret: str | None) -> bool:
    """In a time that tells nothing about the secret, not even its length."""
    digests = [sha256(text.encode(errors="surrogatepass")) for text in (given, secret or "")]
    return bool(secret) and secrets.compare_digest(*digests)


async def own_form(request: Request, form_token: str | None, *, max_files: int = 0) -> dict[str, str] | None:
    """The form's fields, or None unless it was sent from a page that we served."""
    # Cookies and SameSite do not tell ports apart, so another server on this host counts as the same site.
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        return None
    fields = {name: str(value) for name, value in (await request.form(max_files=max_files)).items()}
    return fields if is_same(fields.get("form_token", ""), form_token) else None


def set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    # The header is believed from anyone, since it can only make the cookie stricter.
    is_https = request.url.scheme == "https" or "https" in request.headers.get("x-forwarded-proto", "")
    response.set_cookie(name, value, max_age=SESSION_MS // 1000, httponly=True, samesite="lax", secure=is_https)
