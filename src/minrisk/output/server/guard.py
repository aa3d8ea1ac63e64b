"""Who may use a route, and how an error becomes a refusal. No cell's value reaches the log."""

import hmac
import ipaddress
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from minrisk.base.errors import MinriskError
from minrisk.base.messages import Sentence, sentence_of

log = logging.getLogger(__name__)

_Handler = Callable[[Request], Awaitable[Response]]


def is_loopback(host: str) -> bool:
    """Return whether only this machine can reach the host."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Guard:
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
                raise HTTPException(422, _message_for_client(error)) from None
            except Exception as error:  # Its message or traceback could hold a cell.
                name = type(error).__name__
                log.warning("A request failed with %s.", name)
                raise HTTPException(422, f"The rows could not be read ({name}).") from None

        return guarded

    def _check(self, request: Request) -> None:
        """Refuse a request for another host, or without the token."""
        if self.checks_host and not is_loopback(_host_of(request)):
            raise HTTPException(400, "The Host header is not a loopback address. Use localhost.")
        if self.token and not _has_token(request, self.token):
            cause = "This needs the header 'Authorization: Bearer' with the server's token."
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _message_for_client(error: MinriskError) -> str:
    """Return the error's message, with the option that accepts other units as a query has it."""
    sentence = sentence_of(error)
    template = sentence.template.replace("{--accept-units}", "?accept_units=true")
    return str(Sentence(template, sentence.facts))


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
