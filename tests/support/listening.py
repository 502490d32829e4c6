"""Starts and stops a `socketserver` without having it wake a hundred times a second to see whether it should stop."""

import socket
import threading
from contextlib import suppress


def start(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()


def stop(server):
    with suppress(OSError):  # Where this is allowed, it ends the server's wait at once.
        server.socket.shutdown(socket.SHUT_RDWR)
    server.shutdown()
    server.server_close()
