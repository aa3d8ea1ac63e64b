"""The server's routes, and the response that each gives."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from minrisk.output.server.answers import PlainQueue, answer
from minrisk.output.server.case_answer import answer_case
from minrisk.output.server.case_form import form_columns
from minrisk.output.server.current_model import CurrentModel
from minrisk.output.server.guard import Guard
from minrisk.output.server.openapi import openapi_of
from minrisk.output.server.request_reading import Draining, checked_rows, json_of, options_of

_PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
    "connect-src 'self'; frame-ancestors 'none'"
)


class _TypedCase(msgspec.Struct, forbid_unknown_fields=True):
    """What the page sends: the version of its form's model, and the text in each field."""

    model: str
    values: list[str]


def app_of(path: Path, token: str | None, *, checks_host: bool) -> Starlette:
    """Return the application that serves the model file.

    A server on loopback needs `checks_host`, because another web site could point its own name at
    loopback (DNS rebinding). The Host header gives such a request away.
    """
    handlers = _Handlers(path, needs_token=bool(token))
    protected = Guard(token, checks_host)
    public = Guard(None, checks_host)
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
        options = options_of(request)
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
            raise HTTPException(400, f"The body is not a case ({error}). Use /predict.") from None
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


def _json(content: object, status: int = 200) -> Response:
    """Return a response with the content as JSON."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _refuse(_: Request, error: Exception) -> Response:
    """Return a refusal's status and cause as JSON."""
    assert isinstance(error, HTTPException)
    response = _json({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response
