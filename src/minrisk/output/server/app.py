"""The server: its routes, who may use them, the requests' bodies, and the model that is served.

No cell's value reaches the log.
"""

import asyncio
import hashlib
import hmac
import ipaddress
import logging
import re
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.base.messages import Sentence, sentence_of
from minrisk.output.server.answers import PlainQueue, answer
from minrisk.output.server.case_answer import answer_case
from minrisk.output.server.case_form import form_columns
from minrisk.output.server.openapi import openapi_of
from minrisk.predictor.predicting.predict import PredictOptions
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import Record

log = logging.getLogger("minrisk.output.server")

# The limits of one request, which keep it from holding up the others.
MOST_BYTES = 5_000_000
MOST_ROWS = 10_000
# The rest of a refused body is discarded for so long, or until the client pauses for so long.
_DRAINING_SECONDS = 60
_IDLE_SECONDS = 5
# Strings are matched too, so that the letters NaN inside one stay as they are.
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)

TOKEN_VARIABLE = "MINRISK_TOKEN"
_GRACE_SECONDS = 60  # After SIGTERM, running requests may take this long to finish.
_MOST_EXPLAIN_DIGITS = 4
_PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
    "connect-src 'self'; frame-ancestors 'none'"
)
_Handler = Callable[[Request], Awaitable[Response]]


class CurrentModel:
    """The last sound content of a model file.

    Attributes:
        fault: Why the file's latest content is not being served, if it is not.
        version: A name for the content that is served, which changes when that is replaced.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = asyncio.Lock()
        self._stamp = self._file_stamp()
        self._predictor = self._load()
        self.fault: str | None = None
        self.version = _version_of(self._stamp)

    def _file_stamp(self) -> object:
        """Return a value that changes whenever the file is replaced or written to."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def _load(self) -> Predictor:
        """Return the file's predictor. One that cannot predict fails now, and not in a request."""
        # An answer has a row for each row asked, so a model of an event log takes its features.
        predictor = replace(Predictor.load(self._path), history=None)
        _ = predictor.plain_records
        predictor.model.native("terms").terms()
        return predictor

    async def predictor(self) -> Predictor:
        """Return the predictor, after loading a replaced file. A damaged one changes nothing."""
        if self._file_stamp() != self._stamp:
            async with self._lock:
                await self._reload()
        return self._predictor

    async def _reload(self) -> None:
        """Load the file, unless another request has done so meanwhile."""
        stamp = self._file_stamp()
        if stamp == self._stamp:
            return
        try:
            self._predictor = await run_in_threadpool(self._load)
        except MinriskError as error:
            self.fault = "The model file cannot be used, so the last good one is served."
            log.warning("%s %s", self.fault, error)
        else:
            self.fault = None
            self.version = _version_of(stamp)
            log.info("Serving the new %s.", self._path)
        self._stamp = stamp


def _version_of(stamp: object) -> str:
    """Return a name for a file's stamp that tells nothing about the file."""
    return hashlib.sha256(repr(stamp).encode()).hexdigest()


class _TypedCase(msgspec.Struct, forbid_unknown_fields=True):
    """What the page sends: the version of its form's model, and the text in each field."""

    model: str
    values: list[str]


async def json_of(request: Request) -> object:
    """Return the body's JSON. NaN, which is how Python writes a gap of pandas, is null."""
    try:
        body = await _body_of(request)
        if b"NaN" in body:
            body = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", body)
        rows = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError, UnicodeError, ClientDisconnect) as error:
        raise HTTPException(
            400, f"The body is not JSON ({error}). Send a list of objects, with null for a gap."
        ) from None
    if isinstance(rows, list) and len(rows) > MOST_ROWS:
        raise HTTPException(413, f"The body has over {MOST_ROWS:,} rows. Send fewer.")
    return rows


def checked_rows(body: object, predictor: Predictor) -> list[Record]:
    """Return the body's rows, or refuse a body that does not fit the schema of /openapi.json."""
    if not isinstance(body, list) or not body or not all(isinstance(row, dict) for row in body):
        raise MinriskError("The body is no list of objects. Give an object for each row.")
    known = {*predictor.columns, predictor.target}
    for number, row in enumerate(body, 1):
        if unknown := [name for name in row if name not in known]:
            advice = suggest(unknown[0], predictor.needed)
            raise MinriskError(
                f"Row {number:,} has the unknown column {quote(unknown[0])}. {advice}"
            )
        if lacking := [name for name in predictor.needed if name not in row]:
            raise MinriskError(f"Row {number:,} lacks {listed(lacking)}. Give null for a gap.")
    return body


async def _body_of(request: Request) -> bytes:
    """Return the whole body, or refuse it as soon as it is known to be too large."""
    too_large = HTTPException(413, f"The body is over {MOST_BYTES:,} bytes. Send fewer rows.")
    # The first read would tell a client that waits, by `Expect: 100-continue`, to send it all.
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MOST_BYTES:
            raise too_large
    return bytes(body)


@dataclass(frozen=True)
class Draining:
    """Middleware that sends an early answer at once, and then discards the rest of the body.

    To close a connection with unread data resets it, and so a client that sends everything before
    it reads would never see the answer (RFC 9112, section 9.6).
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_unread = scope["type"] == "http" and _has_body(Headers(scope=scope))

        async def receiving() -> Message:
            nonlocal is_unread
            message = await receive()
            is_unread = message.get("more_body", False)
            return message

        async def sending(message: Message) -> None:
            if is_unread and message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], (b"connection", b"close")]}
            elif is_unread and not message.get("more_body"):
                await send({**message, "more_body": True})
                await _discard_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, receiving, sending)


def _has_body(headers: Headers) -> bool:
    """Return whether the request's headers announce a body."""
    return "transfer-encoding" in headers or headers.get("content-length", "0") != "0"


async def _discard_body(receive: Receive) -> None:
    """Read the rest of the body, for a limited time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAINING_SECONDS):
            while (await asyncio.wait_for(receive(), _IDLE_SECONDS)).get("more_body"):
                pass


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


def is_loopback(host: str) -> bool:
    """Return whether only this machine can reach the host."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def app_of(path: Path, token: str | None, *, checks_host: bool) -> Starlette:
    """Return the application that serves the model file.

    A page elsewhere can point its own name at loopback, so there the Host header is checked.
    """
    handlers = _Handlers(path, needs_token=bool(token))
    protected = _Guard(token, checks_host)
    public = _Guard(None, checks_host)
    routes = [
        Route("/predict", protected.around(handlers.predict), methods=["POST"]),
        Route("/model", protected.around(handlers.describe), methods=["GET"]),
        Route("/openapi.json", protected.around(handlers.openapi), methods=["GET"]),
        Route("/form", protected.around(handlers.form), methods=["GET"]),
        Route("/case", protected.around(handlers.case), methods=["POST"]),
        Route("/health", public.around(handlers.health), methods=["GET"]),
        Route("/", public.around(handlers.page), methods=["GET"]),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Draining)],
        exception_handlers={HTTPException: _refuse},
    )


class _Handlers:
    """The answer of each route."""

    def __init__(self, path: Path, *, needs_token: bool) -> None:
        self._model = CurrentModel(path)
        self._plain_queue = PlainQueue()
        self._needs_token = needs_token
        self._page = _whole_page()

    async def predict(self, request: Request) -> Response:
        """Decide the request's rows. A row gets no more reasons than the model has columns."""
        options = _options_of(request)
        body = await json_of(request)
        predictor = await self._model.predictor()
        rows = checked_rows(body, predictor)
        if options.are_default and predictor.plain_records.are_plain(rows):
            return _json(await self._plain_queue.answer(predictor, rows))
        explain = min(options.explain, len(predictor.model.plan.used_columns))
        result = await run_in_threadpool(answer, predictor, rows, replace(options, explain=explain))
        return _json(result)

    async def health(self, _: Request) -> Response:
        """Say that the server is up, and whether its model file has become unusable."""
        await self._model.predictor()
        return _json({"status": "ok", "warning": self._model.fault})

    async def describe(self, _: Request) -> Response:
        """Describe the model, and the columns that a row needs."""
        predictor = await self._model.predictor()
        description = await run_in_threadpool(predictor.describe)
        return _json(description | {"needed": predictor.needed})

    async def openapi(self, _: Request) -> Response:
        """Describe the routes."""
        return _json(openapi_of(await self._model.predictor(), self._needs_token))

    async def page(self, _: Request) -> Response:
        """Give the page on which a person can try the model."""
        return HTMLResponse(self._page, headers={"Content-Security-Policy": _PAGE_POLICY})

    async def form(self, _: Request) -> Response:
        """Give the page its fields."""
        predictor = await self._model.predictor()
        title = f"minrisk: {predictor.target or 'decisions'}"
        fields = [column.field() for column in form_columns(predictor)]
        return _json({"title": title, "fields": fields} | self._model_state())

    async def case(self, request: Request) -> Response:
        """Answer a case that was typed into the page, unless its form is a replaced model's."""
        try:
            typed = msgspec.convert(await json_of(request), _TypedCase)
        except msgspec.ValidationError as error:
            raise HTTPException(400, f"The body is no case ({error}). Use /predict.") from None
        predictor = await self._model.predictor()
        state = self._model_state()
        if typed.model != self._model.version:
            raise HTTPException(409, "The model has been replaced. Open the page again.")
        if len(typed.values) != len(predictor.needed):
            raise HTTPException(400, "The case does not fit the form. Give a text for each field.")
        found = await run_in_threadpool(answer_case, predictor, typed.values)
        return _json({"marks": found.marks, "result": found.result} | state)

    def _model_state(self) -> dict[str, str | None]:
        """Return which model is served, and any warning about its file."""
        return {"model": self._model.version, "warning": self._model.fault}


def _whole_page() -> str:
    """Return the case page with its style and its script in it."""
    folder = files("minrisk.output.server")
    html, style, script = (
        folder.joinpath(f"page.{ending}").read_text("utf-8") for ending in ("html", "css", "js")
    )
    return Template(html).substitute(style=style, script=script)


@dataclass(frozen=True)
class _Guard:
    """Who may use a route: those with the token, if there is one, and by a loopback name."""

    token: str | None
    checks_host: bool

    def around(self, handler: _Handler) -> _Handler:
        """Return a handler that first checks the request, and turns errors into refusals."""

        async def guarded(request: Request) -> Response:
            self._check(request)
            try:
                return await handler(request)
            except HTTPException:
                raise
            except MinriskError as error:
                raise HTTPException(422, _as_for_a_request(error)) from None
            except Exception as error:  # Its message or traceback could hold a cell.
                name = type(error).__name__
                log.warning("A request failed with %s.", name)
                raise HTTPException(422, f"The rows could not be read ({name}).") from None

        return guarded

    def _check(self, request: Request) -> None:
        """Refuse a request for another host, or without the token."""
        if self.checks_host and not is_loopback(_host_of(request)):
            raise HTTPException(400, "The Host header names no loopback address. Use localhost.")
        if self.token and not _has_token(request, self.token):
            cause = "This needs the header 'Authorization: Bearer' with the server's token."
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _as_for_a_request(error: MinriskError) -> str:
    """Return the error's message, with the option that accepts other units as a query has it."""
    sentence = sentence_of(error)
    template = sentence.template.replace("{--accept-units}", "?accept_units=true")
    return str(Sentence(template, sentence.facts))


def _json(content: object, status: int = 200) -> Response:
    """Return a response with the content as JSON."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _refuse(_: Request, error: Exception) -> Response:
    """Return a refusal's status and cause as JSON."""
    assert isinstance(error, HTTPException)
    response = _json({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _host_of(request: Request) -> str:
    """Return the Host header without its port, or "" if it is malformed."""
    try:
        return urlsplit("//" + request.headers.get("host", "").replace("@", "")).hostname or ""
    except ValueError:
        return ""


def _has_token(request: Request, token: str) -> bool:
    """Return whether the request has the bearer token, in a time that gives none of it away."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return False
    return hmac.compare_digest(given.encode("latin-1"), token.encode())


def _options_of(request: Request) -> PredictOptions:
    """Return the options in the request's query."""
    if unknown := set(request.query_params) - {"explain", "points", "accept_units"}:
        raise HTTPException(
            400,
            f"There is no parameter {listed(unknown)}. Give explain, points or accept_units.",
        )
    explain = request.query_params.get("explain", "0")
    if not (explain.isascii() and explain.isdecimal() and len(explain) <= _MOST_EXPLAIN_DIGITS):
        raise HTTPException(
            400, "explain is no count. Give the number of reasons a row, such as 3."
        )
    return PredictOptions(
        explain=int(explain),
        points=_is_set(request, "points"),
        accept_units=_is_set(request, "accept_units"),
    )


def _is_set(request: Request, name: str) -> bool:
    """Return whether the query has this parameter as true."""
    value = request.query_params.get(name, "false").lower()
    if value not in ("true", "false"):
        raise HTTPException(400, f"{name} is neither true nor false. Give one of those.")
    return value == "true"
