"""Check whether a model keeps its promise on new labelled rows."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from minrisk.decisions.rule import Promise, PromisedFigure
from minrisk.evaluation.intervals.estimate import Estimate

PromiseStatus: TypeAlias = Literal["kept", "broken", "unclear", "unchecked"]


@dataclass(frozen=True)
class PromiseCheck:
    """Whether the promised `figure` reaches its `target` on the labelled rows."""

    figure: PromisedFigure
    target: float
    status: PromiseStatus


def check_promise(promise: Promise, estimate: Estimate | None) -> PromiseCheck:
    """Judge a promise by its figure's estimate. It is broken if the whole interval is under it."""
    status: PromiseStatus
    if estimate is None or estimate.undefined:
        status = "unchecked"
    elif estimate.high < promise.target:
        status = "broken"
    elif estimate.value >= promise.target:
        status = "kept"
    else:
        status = "unclear"
    return PromiseCheck(promise.figure, promise.target, status)
