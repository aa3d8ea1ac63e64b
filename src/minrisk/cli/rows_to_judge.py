"""The columns that `minrisk evaluate` is told to read, as arguments of `minrisk.evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minrisk.cli.output import notice
from minrisk.errors import MinriskError

if TYPE_CHECKING:
    from minrisk.tables.labels import Label


@dataclass(frozen=True)
class Rows:
    """The arguments of `evaluate` that all classifiers share, and each one's own."""

    common: dict[str, Any]
    classifiers: dict[str, dict[str, Any]]
    classes: "tuple[Label, ...]" = ()


def read_rows(file: Path, flags: dict[str, Any]) -> Rows:
    import numpy as np

    from minrisk.tables.cells import open_cells
    from minrisk.tables.files.dialect import Expected
    from minrisk.tables.results import read_decisions, read_numbers, read_votes

    labelled = flags["truth"] + flags["predicted"]
    opened = open_cells([file], flags["dialect"], notice, Expected(labelled + flags["score"]))
    cells = opened.whole(text=[opened.find(name, "to take as labels") for name in labelled])
    reader, kept = opened.reader, np.ones(cells.height, bool)
    classes: tuple[Label, ...]
    if flags["truth"]:
        votes, classes = read_votes(cells, flags["truth"], reader)
        kept = np.not_equal(votes, np.array(None)).any(axis=1)
        if len(flags["truth"]) > 1 and not kept.all():
            notice(
                f"{np.count_nonzero(~kept):,} row(s) have no vote. They are left out, and "
                "not numbered."
            )
        common = {"truth": votes[kept] if votes.shape[1] > 1 else np.array(votes[kept, 0].tolist())}
    else:
        common = {"vote_share": read_numbers(cells, flags["vote_share"], "the votes", reader, kept)}
        classes = (
            (0, 1)
            if flags["positive"] in (None, "1")
            else (f"not {flags['positive']}", flags["positive"])
        )
    if flags["weight"]:
        common["sample_weight"] = read_numbers(cells, flags["weight"], "the weights", reader, kept)
    scores = {
        name: read_numbers(cells, name, "the scores", reader, kept) for name in flags["score"]
    }
    if set(scores) == set(by_class := [f"p_{label}" for label in classes]):
        scores = {"probabilities": np.column_stack([scores[name] for name in by_class])}
    decisions = {
        name: read_decisions(cells, name, classes, reader, kept) for name in flags["predicted"]
    }
    if scores and decisions:
        if len(scores) > 1 or len(decisions) > 1:
            raise MinriskError("To compare classifiers, give only --score or only --predicted.")
        both = {"scores": scores.popitem()[1], "predicted": decisions.popitem()[1]}
        return Rows(common, {flags["predicted"][0]: both}, classes)
    key = "scores" if scores else "predicted"
    return Rows(common, {name: {key: own} for name, own in (scores or decisions).items()}, classes)
