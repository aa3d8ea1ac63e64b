"""Listen, until a signal asks to stop. Running requests then finish."""

import logging
import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from minrisk.base.errors import MinriskError, quote
from minrisk.output.server.app import app_of, is_loopback
from minrisk.output.server.current import log

TOKEN = "MINRISK_TOKEN"
_GRACE_SECONDS = 60


def serve(
    path: Path, host: str, port: int, token: str | None, no_token: bool, tell: Callable[[str], None]
) -> None:
    if token and no_token:
        raise MinriskError(f"Both {TOKEN} and --no-token are set. Leave one out.")
    if not (is_local := is_loopback(host)) and not token and not no_token:
        raise MinriskError(
            f"Others can reach {quote(host)}. Put a secret into the environment variable {TOKEN}, "
            "which clients then send as a bearer token, or give --no-token to go without."
        )
    app = app_of(path, token, checks_host=is_local)
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        # With its protocol named, or asyncio would let small replies wait.
        listening = socket.socket(
            family, kind, protocol, socket.create_server(address[:2], family=family).detach()
        )
    except (OSError, UnicodeError) as error:
        raise MinriskError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another."
        ) from None
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=_GRACE_SECONDS
    )
    server = uvicorn.Server(config)
    # When it is done, uvicorn passes the signal on, which would end the process as a failure.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    shown = f"[{host}]" if ":" in host else host
    tell(f"Serving {path} on http://{shown}:{listening.getsockname()[1]}")
    server.run([listening])
