"""The strongest evidence for each row, in the user's own column names and values."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.densities.text import Words
from minrisk.models.explanation import explain
from minrisk.models.model import Model
from minrisk.tables.table import Table

_NEGLIGIBLE = math.log(1.05)
_MOST_WORDS = 3


def reasons(
    model: Model,
    table: Table,
    chosen: Integers,
    rival: Integers,
    count: int,
    cell: Callable[[int, int], str | None],
) -> list[list[str]]:
    """Up to `count` sentences a row, starting with what speaks most for `chosen` against `rival`.

    Both are positions in the model's classes. `cell(row, column)` is a value as the user wrote it.
    """
    used, classes = model.plan.used_columns, model.classes
    texts = {
        part.inputs.column: part
        for part in model.densities
        if isinstance(part, Words) and part.inputs.tokens == "words"
    }
    sentences = []
    for rows in table.batches(len(used) * len(classes)):
        batch = table[rows]
        evidence, each = explain(model, batch).evidence, np.arange(batch.n_rows)
        margins = evidence[each, :, chosen[rows]] - evidence[each, :, rival[rows]]
        words = {column: text.read(batch) for column, text in texts.items()}
        for local, row in enumerate(range(rows.start, rows.stop)):
            found = []
            for place in _strongest(margins[local], count):
                margin, column = margins[local, place], used[place]
                winner, loser = (chosen[row], rival[row])[:: 1 if margin > 0 else -1]
                if column in words:
                    occurrences, vocabulary, by_word = words[column]
                    ids = np.unique(occurrences[local : local + 1].columns)
                    value = _telling(vocabulary, ids, by_word[winner, ids] - by_word[loser, ids])
                else:
                    value = "missing" if (text := cell(row, column)) is None else f"= {text}"
                versus = f" against {classes[loser]}" if len(classes) > 2 else ""
                found.append(
                    f"{model.plan.name_of(column)} {value}: {_times(abs(margin))} times the odds "
                    f"of {classes[winner]}{versus}"
                )
            sentences.append(found)
    return sentences


def _strongest(margins: Floats, count: int) -> list[int]:
    """What speaks for the choice, strongest first; then what speaks against it."""
    order = np.lexsort((-np.abs(margins), margins < 0))
    return [int(place) for place in order[np.abs(margins[order]) >= _NEGLIGIBLE][:count]]


def _telling(vocabulary: Sequence[str], ids: Integers, margins: Floats) -> str:
    best = [ids[place] for place in np.argsort(-margins)[:_MOST_WORDS] if margins[place] > 0]
    return "has " + (", ".join(f"'{vocabulary[word]}'" for word in best) or "no telling word")


def _times(log_odds: float) -> str:
    if log_odds > math.log(1000):
        return "over 1,000"
    odds = math.exp(log_odds)
    return f"{odds:.1f}" if odds < 10 else f"{odds:,.0f}"
