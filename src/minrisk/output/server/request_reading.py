"""Read and check a request's body and query, within limits on their size."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.predictor.predicting.predict import PredictOptions
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import Record

# The limits of one request, which keep it from holding up the others.
MOST_BYTES = 5_000_000
MOST_ROWS = 10_000
# The rest of a refused body is discarded for so long, or until the client pauses for so long.
_DRAINING_SECONDS = 60
_IDLE_SECONDS = 5
# Strings are matched too, so that the letters NaN inside one stay as they are.
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)
_MOST_EXPLAIN_DIGITS = 4


async def json_of(request: Request) -> object:
    """Return the body's JSON. NaN is read as null, because Python writes pandas' gaps that way."""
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
        raise MinriskError(
            "The body is not a list of objects. Send a JSON list with one for each row."
        )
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


def options_of(request: Request) -> PredictOptions:
    """Return the options in the request's query."""
    if unknown := set(request.query_params) - {"explain", "points", "accept_units"}:
        raise HTTPException(
            400,
            f"There is no parameter {listed(unknown)}. Give explain, points or accept_units.",
        )
    explain = request.query_params.get("explain", "0")
    if not (explain.isascii() and explain.isdecimal() and len(explain) <= _MOST_EXPLAIN_DIGITS):
        raise HTTPException(
            400, "explain is not a whole number. Give the number of reasons a row, such as 3."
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
