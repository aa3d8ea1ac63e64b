"""The routes, and who may use them. No cell's value reaches the log."""

import hmac
import ipaddress
import logging
import signal
import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from minrisk.base.errors import MinriskError, listed, quote
from minrisk.output.server.bodies import Draining, rows_of
from minrisk.output.server.current import CurrentModel, log
from minrisk.output.server.openapi import openapi_of
from minrisk.predictor.inspect import describe_model
from minrisk.predictor.predict import Listing

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
_POLICY += "connect-src 'self'; frame-ancestors 'none'"
_Handler = Callable[[Request], Awaitable[Response]]


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def app_of(path: Path, token: str | None, *, checks_host: bool) -> Starlette:
    """A page elsewhere can point its own name at loopback, so there the Host header is checked."""
    model, page = (
        CurrentModel(path),
        files("minrisk.output.server").joinpath("page.html").read_text("utf-8"),
    )

    async def predict(request: Request) -> Response:
        listing = _listing_of(request)
        rows = await rows_of(request)
        (decider := await model.decider()).check(rows)
        if not listing.explain and decider.are_plain(rows):
            return _json(await model.decide_plain(decider, rows))
        return _json(await run_in_threadpool(decider.decide, rows, listing))

    async def health(_: Request) -> Response:
        await model.decider()
        return _json({"status": "ok", "warning": model.fault})

    async def describe(_: Request) -> Response:
        predictor = (await model.decider()).predictor
        return _json(describe_model(predictor) | {"needed": predictor.needed})

    async def openapi(_: Request) -> Response:
        return _json(openapi_of((await model.decider()).predictor, bool(token)))

    async def form(_: Request) -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})

    def route(
        address: str, handler: _Handler, method: str = "GET", *, is_open: bool = False
    ) -> Route:
        async def guarded(request: Request) -> Response:
            if checks_host and not is_loopback(_host_of(request)):
                raise HTTPException(
                    400, "The Host header names no loopback address. Use localhost."
                )
            if token and not is_open and not _has_token(request, token):
                cause = "This needs the header 'Authorization: Bearer' with the server's token."
                raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
            try:
                return await handler(request)
            except HTTPException:
                raise
            except MinriskError as error:
                raise HTTPException(422, str(error)) from None
            except Exception as error:  # its message or traceback could hold a cell
                log.warning("A request failed with %s.", type(error).__name__)
                raise HTTPException(
                    422, f"The rows could not be read ({type(error).__name__})."
                ) from None

        return Route(address, guarded, methods=[method])

    routes = [
        route("/predict", predict, "POST"),
        route("/model", describe),
        route("/openapi.json", openapi),
    ]
    routes += [route("/health", health, is_open=True), route("/", form, is_open=True)]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Draining)],
        exception_handlers={HTTPException: _refuse},
    )


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _json({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _host_of(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "").replace("@", "")).hostname or ""
    except ValueError:
        return ""


def _has_token(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(
        given.encode("latin-1"), token.encode()
    )


def _listing_of(request: Request) -> Listing:
    if unknown := set(request.query_params) - {"explain", "accept_units"}:
        raise HTTPException(
            400,
            f"There is no parameter {listed(unknown)}. Only explain and accept_units are known.",
        )
    text = request.query_params.get("explain", "0")
    if not (text.isascii() and text.isdecimal() and len(text) < 5):
        raise HTTPException(
            400, "explain is no count. Give the number of reasons a row, such as 3."
        )
    accepts = request.query_params.get("accept_units", "false").lower()
    if accepts not in ("true", "false"):
        raise HTTPException(400, "accept_units is neither true nor false. Give one of those.")
    return Listing(explain=int(text), accept_units=accepts == "true")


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
