"""The answer to POST /predict, which holds what `Predictor.predict` gives for the rows."""

import asyncio
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeAlias

from minrisk.base.notices import Notice
from minrisk.predictor.listener import Listener, reporting_to
from minrisk.predictor.predicting.predict import PredictOptions
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import Record

Answer: TypeAlias = dict[str, object]
"""What `minrisk predict --json` prints, and any `notices`."""


def answer(predictor: Predictor, rows: list[Record], options: PredictOptions) -> Answer:
    """Return the answer for any rows."""
    notices: list[Notice] = []
    with reporting_to(Listener(notices.append)):
        table = predictor.predict(
            rows, explain=options.explain, points=options.points, accept_units=options.accept_units
        )
    result = _answer_of(predictor, list(table.to_dicts()))
    if notices:
        result["notices"] = [str(notice) for notice in notices]
    return result


def _answer_of(predictor: Predictor, predictions: list[Record]) -> Answer:
    """Return the answer that holds these rows of the result."""
    return {"rows": len(predictions), "classes": predictor.classes, "predictions": predictions}


@dataclass(frozen=True, eq=False)
class _Request:
    """A request that waits for its answer."""

    predictor: Predictor
    rows: list[Record]
    answer: "asyncio.Future[Answer]"


class PlainQueue:
    """Answers together the requests of plain records that arrive in one turn of the event loop.

    They take the same shortcut as in `Predictor.predict`, where many cost hardly more than one.
    """

    def __init__(self) -> None:
        self._waiting: list[_Request] = []

    async def answer(self, predictor: Predictor, rows: list[Record]) -> Answer:
        """Return the answer for rows that are plain for this predictor."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        request = _Request(predictor, rows, loop.create_future())
        self._waiting.append(request)
        return await request.answer

    def _answer_waiting(self) -> None:
        """Answer all requests that still wait. The model may have been replaced between two."""
        waiting = [request for request in self._waiting if not request.answer.cancelled()]
        self._waiting = []
        for predictor, group in groupby(waiting, lambda request: request.predictor):
            _answer_together(predictor, list(group))


def _answer_together(predictor: Predictor, requests: list[_Request]) -> None:
    """Predict all the requests' rows in one pass, and give each request its own."""
    rows = [row for request in requests for row in request.rows]
    try:
        columns = predictor.plain_records.predict(rows)
    except Exception as error:  # Otherwise the requests would wait for ever.
        for request in requests:
            request.answer.set_exception(error)
        return
    predictions = (dict(zip(columns, values)) for values in zip(*columns.values()))
    for request in requests:
        own: list[Record] = list(islice(predictions, len(request.rows)))
        request.answer.set_result(_answer_of(predictor, own))
