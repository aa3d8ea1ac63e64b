"""What monitoring found, in sentences and tables."""

from collections.abc import Iterator
from typing import Any

from minrisk.base.errors import listed
from minrisk.base.formatting import count, percent
from minrisk.evaluation.estimate import with_known_bounds
from minrisk.output.report.text_tables import MEANINGS, Section

_FIGURES = "accuracy", "precision", "recall", "cost", "auc", "log_loss"
_MOST_CLASSES = 20
_PROMISES = {
    "kept": "is kept on the labelled rows",
    "broken": "is broken on the labelled rows",
    "unclear": "is missed on the labelled rows, though that could be chance",
    "unchecked": "cannot be checked without labelled rows that it applies to",
}


def monitoring_sentences(found: dict[str, Any]) -> list[str]:
    drifted, total = found["drifted"], len(found["columns"])
    first = f"{len(drifted):,} of {total:,} columns have drifted: {listed(drifted, 5)}."
    sentences = [first if drifted else f"None of the {total:,} columns has drifted."]
    if not drifted and (odd := [p["start"] for p in found.get("periods", ()) if p["drifted"]]):
        sentences = [f"No column has drifted over all rows, but some have from {listed(odd, 3)}."]
    if found["rows_checked"] < found["rows"]:
        sentences.append(f"That is judged on {found['rows_checked']:,} rows, drawn at random.")
    if found["unchecked"]:
        sentences.append(
            f"Free text and mere amounts are not checked: {listed(found['unchecked'])}."
        )
    if promise := found["promise"]:
        goal = f"a {promise['figure']} of at least {promise['target']:g}"
        sentences.append(f"The promise of {goal} {_PROMISES[promise['status']]}.")
    if found["training_rows"]:
        sentences.append("These are rows that the model was trained on, so no figure is stated.")
    kinds = {change["kind"] for column in found["columns"] for change in column["changes"]}
    if kinds - {"distribution"}:
        sentences.append("Gaps, new levels or far values often mean a fault in the data.")
    return sentences


def change_in_words(change: dict[str, Any]) -> str:
    """With training's share only where that was counted, and not just allowed for."""
    was = f", from {percent(change['before'])}" * (change["kind"] in ("gaps", "distribution"))
    return f"{change['cell']}: {percent(change['after'])}{was}"


def monitoring_sections(found: dict[str, Any]) -> Iterator[Section]:
    rows = [["Column", "Decisions moved", "Change", "Share of the rows"]]
    for column in found["columns"]:
        for k, change in enumerate(column["changes"]):
            named = [column["name"], percent(column["moves"])] if k == 0 else ["", ""]
            rows.append([*named, change["kind"], change_in_words(change)])
    if len(rows) > 1:
        note = "A distribution's shares leave out gaps, new levels and far values."
        yield Section("Drift, by how much it moves the decisions", rows, "<><<", [note])
    sides = {
        "In training": found["training"],
        "Expected now": found["expected"],
        "Observed now": found["observed"],
    }
    sides = {title: side for title, side in sides.items() if side and not _why_withheld(side)}
    rows = [["Figure", *sides]]
    for key in (key for key in _FIGURES if any(key in side for side in sides.values())):
        rows.append([MEANINGS[key][0], *(_cell(side, key) for side in sides.values())])
    subject = "" if found["positive"] is None else f" for “{found['positive']}”"
    reason = _why_withheld(found["expected"])
    note = f"No figures are expected, as {reason}." if reason else found["assumption"]
    if sides:
        yield Section(f"Figures{subject}, with 95% intervals", rows, "<<<<", [note])
    mix = sorted(found["class_mix"], key=lambda each: -each["live"])[:_MOST_CLASSES]
    rows = [[str(each["class"]), f"{each['training']:.3f}", f"{each['live']:.3f}"] for each in mix]
    if found["class_mix_observed"]:
        title, notes = "Observed now", []
    else:
        title = "Estimated now"
        notes = ["This assumes instead that each class looks as it did. If so, give it as --prior."]
    yield Section("The class mix", [["Class", "In training", title], *rows], "<>>", notes)
    if periods := found.get("periods"):
        key = "accuracy" if "accuracy" in found["expected"] else "cost"
        rows = [["Period", "Rows", f"Expected {key}", f"Observed {key}", "Drifted"]]
        for each in periods:
            span = " to ".join(dict.fromkeys((each["start"], each["end"])))
            figures = (_cell(each[side] or {}, key) for side in ("expected", "observed"))
            rows.append([span, count(each["rows"]), *figures, listed(each["drifted"], 3)])
        yield Section("Period by period", rows, "<><<<")


def _why_withheld(figures: dict[str, Any]) -> str | None:
    """The cost is always defined, unless all the figures are withheld."""
    reason: str | None = figures.get("cost", {}).get("undefined")
    return reason


def _cell(figures: dict[str, Any], key: str) -> str:
    if key not in figures:
        return ""
    found = figures[key]
    if found["value"] is None:
        return "undefined"
    return str(with_known_bounds(found["value"], found["low"], found["high"]))
