"""Refuse new rows in which a column is plainly in other units than the model knows."""

from collections.abc import Iterable

from minrisk.base.notices import Notice
from minrisk.base.wording import refusal
from minrisk.predictor.monitoring.ledger import Histograms
from minrisk.predictor.monitoring.sizes import rescaling
from minrisk.predictor.predictor import Predictor

_PERCENT_CODES = "new-percents", "lost-percents"


def other_units(predictor: Predictor, sizes: Histograms, notices: Iterable[Notice]) -> list[Notice]:
    """Return a notice for each column in other units. `notices` are those of reading the rows."""
    notices = list(notices)
    found = {each.columns[0]: each for each in notices if each.code == "other-currency"}
    signed = {each.columns[0] for each in notices if each.code in _PERCENT_CODES}
    trained = predictor.counted.sizes
    for name in (name for name in sizes if name in trained and name not in found):
        change = rescaling(trained[name].histogram(), sizes[name], sign_changed=name in signed)
        if change:
            found[name] = Notice("other-units", name, before=change.before, after=change.after)
    return list(found.values())


def refuse_other_units(found: list[Notice]) -> None:
    """Raise the refusal for what `other_units` has found, if anything."""
    if not found:
        return
    first, *rest = found
    template = "{first}" + (" The same goes for {others}." if rest else "")
    raise refusal(
        template + " Convert it, or give {--accept-units} if the numbers are right.",
        first=first._sentence,
        others=tuple(each.columns[0] for each in rest),
    )
