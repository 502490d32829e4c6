"""The certificates that this process trusts."""

import ssl
from functools import cache


@cache
def tls_context() -> ssl.SSLContext:
    """One for all HTTP clients: loading the certificates takes ten times as long as a request."""
    import httpx2

    return httpx2.create_ssl_context()
