"""`sample_to_label`: the rows of a table whose labels say most about its classifier.

The table is read twice, part by part. Only one number for each row is held in between.
"""

import math
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import Cells, detached, is_filler, joined, open_cells
from minrisk.data.reading.dialect import Expected
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.reading.targets import is_in_percent, plain_floats
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.frames import is_from
from minrisk.data.tables.levels import folded
from minrisk.evaluation.few_labels.sample_plan import SamplePlan, plan_by_decisions, plan_by_scores
from minrisk.evaluation.few_labels.sample_sheet import (
    SAMPLE_MARK,
    STRATUM,
    WEIGHT,
    sample_columns,
    stratum_names,
)
from minrisk.evaluation.inputs.score_columns import within_unit_range
from minrisk.predictor.listener import Listener, listening
from minrisk.predictor.user_frames import (
    ROW,
    NonFrame,
    ReadingOptions,
    dialect_given,
    in_library_of,
    name_given,
)

if TYPE_CHECKING:
    from minrisk.predictor.user_frames import FrameT

# A column with more different decisions than this holds scores or IDs.
_MOST_DECISIONS = 2000
# A number with a decimal comma, or a whole one that is not a code with a leading zero.
_COMMA_NUMBER = r"^-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+(?:[eE][+-]?\d+)?)?$"


@overload
def sample_to_label(
    data: NonFrame,
    *,
    score: str | None = None,
    predicted: str | None = None,
    rows: int = 400,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    seed: int = 0,
    **reading: Unpack[ReadingOptions],
) -> pl.DataFrame: ...


@overload
def sample_to_label(
    data: "FrameT",
    *,
    score: str | None = None,
    predicted: str | None = None,
    rows: int = 400,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    seed: int = 0,
    **reading: Unpack[ReadingOptions],
) -> "FrameT": ...


def sample_to_label(
    data: object,
    *,
    score: str | None = None,
    predicted: str | None = None,
    rows: int = 400,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    seed: int = 0,
    **reading: Unpack[ReadingOptions],
) -> Any:
    """Return the rows whose labels would say most about precision, recall and prevalence.

    They come in random order, with the added columns `minrisk_stratum` and `minrisk_weight`. By
    those, `evaluate` and `train` know a sample, and give the figures of the whole table. Label the
    rows from the top, and stop at any time.

    Args:
        data: A frame, a mapping of columns, records, or paths, with any options of `read_table`.
        score: The column of scores, which are higher for the positive class.
        predicted: The column of decisions, if there are no scores.
        rows: How many rows to draw. With the same seed, a larger sample begins with a smaller one.
        threshold: Scores of at least this are flagged. For probabilities it is 0.5 unless given.
        lower_is_positive: Scores of at most the threshold are flagged.

    >>> from minrisk import evaluate
    >>> table = {"p_spam": [(row / 10_000) ** 40 for row in range(10_000)]}
    >>> picked = sample_to_label(table, score="p_spam", rows=200)
    >>> labels = ["spam" if p > 0.4 else "ham" for p in picked["p_spam"]]
    >>> e = evaluate(labels, picked["p_spam"], data=picked)
    >>> round(e.counts.tp), e.precision.value
    (171, 1.0)
    """
    _check_arguments(score, predicted, rows, threshold, lower_is_positive, seed)
    dialect = dialect_given(sample_to_label, reading)
    name = name_given(predicted if score is None else score)
    with listening() as listener:
        cells = open_cells(data, dialect, listener.notify, Expected((name,)))
        if sample_columns(cells.columns):
            raise MinriskError(f"{cells.name} is a sample already. Give the whole table.")
        column = cells.find(name, "to sample by")
        if score is None:
            text_columns = {column}
            plan = plan_by_decisions(_read_decisions(cells, column, listener))
        else:
            text_columns = set()
            scores, were_percents = _read_scores(cells, column, listener)
            if were_percents and threshold is not None and threshold > 1:
                threshold /= 100  # It was given in percent too.
            plan = _plan(scores, threshold, lower_is_positive, listener.notify)
        drawn = plan.draw(int(rows), int(seed))
        picked = _rows_at(cells, drawn.positions, text_columns, listener)
        if paths_in(data):
            kept = (each for each in picked if not is_filler(each))
            picked = pl.DataFrame([_with_decimal_point(each, cells.reader) for each in kept])
    result = picked.with_columns(
        pl.Series(STRATUM, stratum_names(drawn.sizes, plan.cut)).gather(drawn.strata),
        pl.Series(WEIGHT, drawn.weights),
        pl.Series(ROW, drawn.positions),
    )
    sample = in_library_of(data, result, kept_columns=picked.width)
    if is_from(sample, "pandas", "DataFrame"):
        sample.attrs[SAMPLE_MARK] = True
    return sample


def _check_arguments(
    score: str | None,
    predicted: str | None,
    rows: object,
    threshold: object,
    lower_is_positive: bool,
    seed: object,
) -> None:
    """Refuse arguments that are of the wrong kind, or that contradict each other."""
    if (score is None) == (predicted is None):
        raise refusal("Name one column to sample by: either {--score} or {--predicted}.")
    if score is None and (threshold is not None or lower_is_positive):
        raise refusal("Decisions have no threshold and no direction. Give those with {--score}.")
    if not isinstance(rows, numbers.Integral) or isinstance(rows, bool) or rows < 1:
        raise refusal("{--rows} is {rows!r}. Give the number of rows to label.", rows=rows)
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise refusal("{--seed} is {seed!r}. Give a whole number, 0 or more.", seed=seed)
    is_number = isinstance(threshold, numbers.Real) and math.isfinite(threshold)
    if threshold is not None and not is_number:
        raise MinriskError(f"The threshold is {quote(threshold)}. Give a number.")


def _chunks(cells: Cells, text: set[str], listener: Listener, job: str) -> Iterator[pl.DataFrame]:
    """Yield the table's rows part by part, and show the progress."""
    with listener.progress(job, len(cells.parts)) as advance:
        for chunk in cells.chunks(text):
            yield chunk
            advance()


def _read_scores(cells: Cells, column: str, listener: Listener) -> tuple[Floats, bool]:
    """Return every row's score, and whether they had a percent sign and were divided by 100."""
    parts: list[Floats] = []
    were_percents = False
    for chunk in _chunks(cells, set(), listener, "Reading"):
        scores = plain_floats(chunk[column], cells.reader).to_numpy()
        if len(bad := np.flatnonzero(~np.isfinite(scores))):
            row = sum(map(len, parts)) + bad[0] + 1
            cell = chunk[column][int(bad[0])]
            raise MinriskError(
                f"Column {quote(column)} has no finite number in row {row:,}: "
                f"{'it is empty' if cell is None else quote(cell)}. Give each row a score, or "
                "leave those out."
            )
        if is_in_percent(chunk, column):
            were_percents = True
            scores = scores / 100
        parts.append(scores)
    return np.concatenate(parts), were_percents


def _plan(
    scores: Floats, threshold: float | None, lower_is_positive: bool, notify: Notify
) -> SamplePlan:
    """Return the plan for scores[rows], which are cut where `evaluate` would cut them."""
    if threshold is None and not within_unit_range(scores):
        raise refusal(
            "The scores are not probabilities, so it is unknown which rows are flagged. Give the "
            "classifier's {--threshold}."
        )
    if threshold is None:
        threshold = 0.5
    is_flagged = scores <= threshold if lower_is_positive else scores >= threshold
    if is_flagged.all() or not is_flagged.any():
        which = "every" if is_flagged.any() else "no"
        notify(Notice("one-sided-sample", threshold=float(threshold), which=which))
    return plan_by_scores(scores, float(threshold), lower_is_positive=lower_is_positive)


def _read_decisions(cells: Cells, column: str, listener: Listener) -> Integers:
    """Return a code for every row's decision. Spellings that differ in case or spaces are one."""
    code_of: dict[str, int] = {}
    parts: list[Integers] = []
    for chunk in _chunks(cells, {column}, listener, "Reading"):
        written = chunk[column].cast(pl.String).fill_null("")
        spellings = written.unique(maintain_order=True).head(_MOST_DECISIONS + 1)
        codes = [code_of.setdefault(folded(text), len(code_of)) for text in spellings]
        if max(len(code_of), len(codes)) > _MOST_DECISIONS:
            raise refusal(
                "Column {column} has over {most:,} different values, so they are not decisions. "
                "Give scores with {--score}.",
                column=column,
                most=_MOST_DECISIONS,
            )
        coded = written.replace_strict(spellings, codes, return_dtype=pl.Int16).to_numpy()
        if "" in code_of:
            row = sum(map(len, parts)) + np.argmax(coded == code_of[""]) + 1
            raise MinriskError(
                f"Column {quote(column)} is empty in row {row:,}. Give each row a decision, or "
                "'undecided' for a rejection."
            )
        parts.append(coded)
    return np.concatenate(parts)


def _rows_at(cells: Cells, positions: Integers, text: set[str], listener: Listener) -> pl.DataFrame:
    """Return the table's rows at these positions, in this order."""
    ascending = np.sort(positions)
    parts = []
    first_row = 0
    for chunk in _chunks(cells, text, listener, "Sampling"):
        start, end = np.searchsorted(ascending, [first_row, first_row + chunk.height])
        parts.append(detached(chunk[ascending[start:end] - first_row]))
        first_row += chunk.height
    return joined(parts)[np.searchsorted(ascending, positions)]


def _with_decimal_point(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return a column of numbers with decimal commas as numbers, and any other as it was written.

    The weights have a decimal point, and one sheet cannot hold both marks.
    """
    if reader.dialect.decimal != "," or cells.dtype != pl.String:
        return cells
    has_marks = cells.str.contains(r"^-?[\d.]*\d[.,]\d").any()
    if not has_marks or not cells.str.contains(_COMMA_NUMBER).all():
        return cells
    return plain_floats(cells, reader)
