"""Listen on an address, and run the server until a signal stops it."""

import logging
import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from minrisk.base.errors import MinriskError, quote
from minrisk.output.server.app import app_of
from minrisk.output.server.guard import is_loopback

TOKEN_VARIABLE = "MINRISK_TOKEN"
_GRACE_SECONDS = 60  # After SIGTERM, running requests may take this long to finish.


def serve(
    path: Path,
    host: str,
    port: int,
    *,
    token: str | None,
    no_token: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve the model file until a signal comes. `announce` is told where the server listens."""
    if token and no_token:
        raise MinriskError(f"Both {TOKEN_VARIABLE} and --no-token are set. Leave one out.")
    is_local = is_loopback(host)
    if not is_local and not token and not no_token:
        raise MinriskError(
            f"Others can reach {quote(host)}. Put a secret into the environment variable "
            f"{TOKEN_VARIABLE}, which clients then send as a bearer token, or give --no-token to "
            "go without."
        )
    app = app_of(path, token, checks_host=is_local)
    listening = _listening_socket(host, port)
    log = logging.getLogger(__package__)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=_GRACE_SECONDS
    )
    server = uvicorn.Server(config)
    # When it is done, uvicorn passes the signal on, which would end the process as a failure.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    url_host = f"[{host}]" if ":" in host else host
    announce(f"Serving {path} on http://{url_host}:{listening.getsockname()[1]}")
    server.run([listening])


def _listening_socket(host: str, port: int) -> socket.socket:
    """Return a socket that listens at the address."""
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = addresses[0]
        descriptor = socket.create_server(address[:2], family=family).detach()
        # Its protocol must be named, or asyncio would let small replies wait.
        return socket.socket(family, kind, protocol, descriptor)
    except (OSError, UnicodeError) as error:
        raise MinriskError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another."
        ) from None
