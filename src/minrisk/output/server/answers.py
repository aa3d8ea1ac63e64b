"""The answer to POST /predict, which holds what `Predictor.predict` gives for the rows."""

import asyncio
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeAlias

from minrisk.base.notices import Notice
from minrisk.data.reading.cells import joined
from minrisk.predictor.listener import Listener
from minrisk.predictor.predicting.new_rows import NewRows
from minrisk.predictor.predicting.predict import PredictOptions, predictions
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import ROW, Record

Answer: TypeAlias = dict[str, object]
"""What `minrisk predict --json` prints, and any `notices`."""


def answer(predictor: Predictor, rows: list[Record], options: PredictOptions) -> Answer:
    """Return the answer for any rows. For a model of an event log, they hold its features."""
    notices: list[Notice] = []
    batches = predictions(predictor, NewRows.of_table(rows), Listener(notices.append), options)
    table = joined(list(batches)).drop(ROW)
    result = _answer_of(predictor, list(table.to_dicts()))
    if notices:
        result["notices"] = [str(notice) for notice in notices]
    return result


def _answer_of(predictor: Predictor, decided: list[Record]) -> Answer:
    """Return the answer that holds these rows of the result."""
    return {"rows": len(decided), "classes": predictor.classes, "predictions": decided}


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
    decided = (dict(zip(columns, values)) for values in zip(*columns.values()))
    for request in requests:
        own: list[Record] = list(islice(decided, len(request.rows)))
        request.answer.set_result(_answer_of(predictor, own))
