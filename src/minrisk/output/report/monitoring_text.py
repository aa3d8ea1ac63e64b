"""What monitoring found, in sentences and tables."""

from collections.abc import Iterator, Sequence

from minrisk.base import formatting
from minrisk.base.errors import listed, quote
from minrisk.data.tables.levels import GAP
from minrisk.decisions.rule import bound_in_words
from minrisk.output.report.figure_words import MEANINGS
from minrisk.output.report.table_layout import Section
from minrisk.predictor.monitoring.drift import Change
from minrisk.predictor.monitoring.findings import ASSUMPTION, Figures, Monitoring, Period

# The figures, in the order in which they are shown.
_FIGURES = "accuracy", "precision", "recall", "cost", "auc", "log_loss"
_LEADING_FIGURES = {
    "cost": "a cost per row",
    "accuracy": "an accuracy",
    "precision": "a precision",
    "recall": "a recall",
}
# The class mix lists at most this many classes, the commonest first.
_MOST_CLASSES = 20
# The kinds of change whose shares are of a text column's words, and not of the rows.
_OF_WORDS = "new words", "words"
_CHANGE_NAMES = {"gaps": "missing values", "new levels": "new categories"}
_CELL_NAMES = {
    GAP: "missing",
    "(new levels)": "new categories",
    "(other levels)": "other categories",
    "(far outside)": "far out of range",
}
_PROMISE_STATUSES = {
    "kept": "is kept on the labelled rows",
    "broken": "is broken on the labelled rows",
    "unclear": "is missed on the labelled rows, though that could be chance",
    "unchecked": "cannot be checked until some of the rows that it covers have labels",
}


def monitoring_sentences(found: Monitoring) -> list[str]:
    """Return the answer in a few sentences: what any drift does, and whether the promise holds."""
    overall = found.overall
    sentences = [*_consequence_sentences(found), _drift_sentence(found)]
    if overall.drifted and (first := overall.columns[0]).moves:
        moved = formatting.percent(first.moves)
        sentences.append(f"The drift of {quote(first.name)} moves about {moved} of the decisions.")
    if found.growing:
        sentences.append(
            f"Drift is to be expected in {listed(found.growing, 3)}: the log was short in "
            "training, and such features grow as it gets longer. Train again on the longer log."
        )
    if overall.rows < found.rows:
        sentences.append(
            f"That is judged on {formatting.count(overall.rows)} rows, drawn at random."
        )
    if found.unchecked:
        sentences.append(
            f"Columns that only the costs use are not checked: {listed(found.unchecked)}."
        )
    if promise := overall.promise:
        goal = bound_in_words(promise.figure, promise.target)
        sentences.append(f"The promise of {goal} {_PROMISE_STATUSES[promise.status]}.")
    if found.are_training_rows:
        sentences.append("These are rows that the model was trained on, so no figure is stated.")
    changes = [change for column in overall.columns for change in column.changes]
    if any(change.suggests_fault and change.kind not in _OF_WORDS for change in changes):
        sentences.append(
            "Missing values, new categories or numbers far out of range often mean a fault in "
            "the data."
        )
    if any(change.kind in _OF_WORDS for change in changes):
        sentences.append("Changed words often mean a new subject, language or source of the texts.")
    if not _has_class_mix(found):
        sentences.append(
            "The class mix is not estimated, because the rows have changed in ways that a new "
            "class mix alone does not explain."
        )
    return sentences


def _consequence_sentences(found: Monitoring) -> Iterator[str]:
    """Yield what a drift does to the expected figures, and what any labels show."""
    if not found.drifted or found.are_training_rows:
        return
    overall = found.overall
    if reason := _why_withheld(overall.expected):
        yield f"Do not count on training's figures for these rows: {reason}."
    elif expected := _against_training(found, overall.expected):
        yield f"The rows have drifted, so expect {expected}."
    if observed := _against_training(found, overall.observed or {}):
        yield f"The labelled rows show {observed}."


def _against_training(found: Monitoring, figures: Figures) -> str:
    """Return the leading figures in words, each with its interval and any figure of training."""
    names = ["cost" if found.has_costs else "accuracy", "precision", "recall"]
    phrases = []
    for name in names:
        if name not in figures or figures[name].undefined:
            continue
        in_words = formatting.figure if name == "cost" else formatting.percent
        estimate = figures[name]
        context = f"likely {in_words(estimate.low)} to {in_words(estimate.high)}"
        if name in found.training:
            context += f"; {in_words(found.training[name].value)} in training's test"
        phrases.append(f"{_LEADING_FIGURES[name]} of {in_words(estimate.value)} ({context})")
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _drift_sentence(found: Monitoring) -> str:
    """Return the sentence that says which columns have drifted."""
    columns = formatting.counted(len(found.overall.columns), "column")
    if drifted := found.drifted:
        verb = "has" if len(drifted) == 1 else "have"
        return f"{len(drifted):,} of {columns} {verb} drifted: {listed(drifted, 5)}."
    if starts := [period.start for period in found.periods or () if period.assessment.drifted]:
        return f"No column has drifted over all rows, but some have from {listed(starts, 3)}."
    return f"No drift was found in {columns}."


def monitoring_sections(found: Monitoring) -> Iterator[Section]:
    """Yield those of the tables of drift, figures, class mix and periods that have any rows."""
    if found.drifted:
        yield _drift_section(found)
    if figures := _figures_section(found):
        yield figures
    if _has_class_mix(found):
        yield _class_mix_section(found)
    if found.periods:
        name = "accuracy" if "accuracy" in found.overall.expected else "cost"
        yield _periods_section(found.periods, name)


def _drift_section(found: Monitoring) -> Section:
    """Return the table with a row for each change of each column."""
    rows = [["Column", "Decisions moved", "Change", "Share of the rows"]]
    for column in found.overall.columns:
        heading = [column.name, "" if column.moves is None else formatting.percent(column.moves)]
        for change in column.changes:
            kind = _CHANGE_NAMES.get(change.kind, change.kind)
            rows.append([*heading, kind, _change_text(change)])
            heading = ["", ""]
    note = (
        "The decisions moved are an estimate, for which the column is given values like those of "
        "training. A distribution's shares count only the rows that have a usual value: one that "
        "is not missing, a new category or far out of range."
    )
    return Section("Drift, by how much it moves the decisions", rows, "<><<", [note])


def _change_text(change: Change) -> str:
    """Return a cell's share, with training's only where that was counted, and not allowed for."""
    cell = _CELL_NAMES.get(change.cell, change.cell)
    share = formatting.percent(change.after)
    text = f"{cell}: {share} of the words" if change.kind in _OF_WORDS else f"{share} are {cell}"
    if change.kind in ("gaps", "distribution", "words"):
        text += f" (was {formatting.percent(change.before)})"
    return text


def _figures_section(found: Monitoring) -> Section | None:
    """Return the table of the figures that can be stated, or None if there are none."""
    candidates = {
        "In training's test": found.training,
        "Expected now": found.overall.expected,
        "Observed now": found.overall.observed,
    }
    columns = {title: own for title, own in candidates.items() if own and not _why_withheld(own)}
    if not columns:
        return None
    rows = [["Figure", *columns]]
    has_accuracy = any("accuracy" in figures for figures in columns.values())
    for name in _FIGURES:
        if name == "cost" and has_accuracy and not found.has_costs:  # It is just the error rate.
            continue
        if any(name in figures for figures in columns.values()):
            cells = [_figure_text(figures, name) for figures in columns.values()]
            rows.append([MEANINGS[name][0], *cells])
    subject = "" if found.positive is None else f" for “{found.positive}”"
    reason = _why_withheld(found.overall.expected)
    note = f"No figures are expected, as {reason}." if reason else ASSUMPTION
    return Section(f"Figures{subject}, with 95% intervals", rows, "<<<<", [note])


def _has_class_mix(found: Monitoring) -> bool:
    """Return whether the classes' shares of the new rows are stated."""
    return all(share.live is not None for share in found.class_mix)


def _class_mix_section(found: Monitoring) -> Section:
    """Return the table of the classes' shares, in training and now."""
    title = "Observed now"
    notes = []
    if not found.is_class_mix_observed:
        title = "Estimated now"
        notes = [
            "This estimate assumes that only the classes' shares have changed, and not what the "
            "rows of each class look like. No column contradicts that. If you know it to be so, "
            "give the shares to predict as --prior."
        ]
    rows = [["Class", "In training", title]]
    stated = [(each, each.live) for each in found.class_mix if each.live is not None]
    for share, live in sorted(stated, key=lambda pair: -pair[1])[:_MOST_CLASSES]:
        rows.append([str(share.label), formatting.figure(share.training), formatting.figure(live)])
    return Section("The class mix", rows, "<>>", notes)


def _periods_section(periods: Sequence[Period], name: str) -> Section:
    """Return the table of each period's drift, and of its figure of this `name`."""
    rows = [["Period", "Rows", f"Expected {name}", f"Observed {name}", "Drifted"]]
    for period in periods:
        own = period.assessment
        span = period.start if period.start == period.end else f"{period.start} to {period.end}"
        expected = _figure_text(own.expected, name)
        observed = _figure_text(own.observed or {}, name)
        rows.append([span, formatting.count(own.rows), expected, observed, listed(own.drifted, 3)])
    return Section("Period by period", rows, "<><<<")


def _why_withheld(figures: Figures) -> str | None:
    """Return why the figures are withheld, if they are. Only then is the cost undefined."""
    return figures["cost"].undefined if "cost" in figures else None


def _figure_text(figures: Figures, name: str) -> str:
    """Return a figure with its interval, or an empty text if there is none of this name."""
    if name not in figures:
        return ""
    return "undefined" if figures[name].undefined else str(figures[name])
