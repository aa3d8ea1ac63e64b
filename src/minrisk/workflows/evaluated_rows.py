"""The columns of a file of results, as arguments of `minrisk.evaluate`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.evaluation.score_columns import named_classes
from minrisk.notices import Notice, Notify
from minrisk.reading.carried import Carried
from minrisk.reading.cells import find_column, open_cells
from minrisk.reading.dialect import Expected
from minrisk.reading.relations import read_groups
from minrisk.reading.results import is_in_percent, read_decisions, read_numbers, read_votes
from minrisk.tables.labels import Label, sorted_classes
from minrisk.wording import refusal

_ROUNDING = 0.05


@dataclass(frozen=True)
class EvaluatedRows:
    """The arguments of `evaluate` that all classifiers share, and each one's own."""

    common: dict[str, Any]
    classifiers: dict[str, dict[str, Any]]
    classes: tuple[Label, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)
    """Those that only `evaluate` takes."""
    percents: bool = False
    """Whether scores had a percent sign, and were divided by 100."""


def read_rows(
    file: Path, options: Mapping[str, Any], carried: Carried, notify: Notify
) -> EvaluatedRows:
    labelled = (*options["truth"], *options["predicted"], *filter(None, [options["group"]]))
    opened = open_cells([file], options["dialect"], notify, Expected(labelled + options["score"]))
    text = [opened.find(name, "to take as labels") for name in labelled]
    carried = carried.found_in(opened, text[0] if options["truth"] else None)
    cells = opened.whole(text=[*text, *filter(None, [carried.by])])
    reader, kept = opened.reader, np.ones(cells.height, bool)
    classes: tuple[Label, ...]
    if options["truth"]:
        votes, classes = read_votes(cells, options["truth"], reader)
        kept = np.not_equal(votes, np.array(None)).any(axis=1)
        if len(options["truth"]) > 1 and not kept.all():
            notify(Notice("no-votes", count=np.count_nonzero(~kept)))
        common = {"truth": votes[kept] if votes.shape[1] > 1 else np.array(votes[kept, 0].tolist())}
    else:
        shares = read_numbers(cells, options["vote_share"], "the votes", reader, kept)
        common = {
            "vote_share": shares / (100 if is_in_percent(cells, options["vote_share"]) else 1)
        }
        positive = options["positive"]
        classes = (0, 1) if positive in (None, "1") else (f"not {positive}", positive)
    if options["weight"]:
        common["sample_weight"] = read_numbers(
            cells, options["weight"], "the weights", reader, kept
        )
    if options["group"]:
        column = find_column(cells, options["group"], "to take as the groups")
        common["groups"] = read_groups(column.filter(kept), reader)
    if options["survey_weights"]:
        common["survey_weights"] = True
    scores = {
        name: read_numbers(cells, name, "the scores", reader, kept) for name in options["score"]
    }
    percents = [name for name in scores if is_in_percent(cells, name)]
    scores |= {name: scores[name] / 100 for name in percents}
    named = _of_all_classes(scores, classes)
    if named:
        classes = sorted_classes(set(named))
        table_of_scores = np.column_stack(list(scores.values()))
        scores = {"probabilities": table_of_scores[:, list(map(named.index, classes))]}
    decisions = {
        name: read_decisions(cells, name, classes, reader, kept) for name in options["predicted"]
    }
    table = carried.table_of(cells.filter(kept), reader, np.flatnonzero(kept))
    extras = carried.as_arguments(table, reader)
    if named and options["truth"]:
        extras["classes"] = classes
    if scores and decisions:
        if len(scores) > 1 or len(decisions) > 1:
            raise refusal("To compare classifiers, give only {--score} or only {--predicted}.")
        both = {"scores": scores.popitem()[1], "predicted": decisions.popitem()[1]}
        return EvaluatedRows(
            common, {options["predicted"][0]: both}, classes, extras, bool(percents)
        )
    key = "scores" if scores else "predicted"
    classifiers = {name: {key: own} for name, own in (scores or decisions).items()}
    return EvaluatedRows(common, classifiers, classes, extras, bool(percents))


def _of_all_classes(scores: dict[str, Floats], classes: tuple[Label, ...]) -> list[Label] | None:
    """Each column's class, if they are one classifier's. Two classifiers' do not add up to 1."""
    if len(scores) < 2 or not (named := named_classes(list(scores), classes)):
        return None
    totals = np.sum(list(scores.values()), axis=0)
    adds_up = any(np.allclose(totals, whole, rtol=_ROUNDING) for whole in (1, 100))
    is_ours = len(named) == len(classes) and all(name.startswith("p_") for name in scores)
    return named if adds_up or is_ours or len(classes) > 2 else None
