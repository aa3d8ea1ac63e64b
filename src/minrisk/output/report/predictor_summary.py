"""A predictor in a few sentences, as a prompt or a notebook shows it."""

from minrisk.base.errors import listed
from minrisk.base.user_text import printable
from minrisk.output.report.plain_words import plain_summary
from minrisk.predictor.predictor import Predictor

_MOST_NOTICES = 5


def summary_text(predictor: Predictor) -> str:
    """Return what the predictor is, its figures if it was just trained, its rule and notices."""
    lines = [_introduction(predictor)]
    if predictor.evaluation:
        lines += plain_summary(predictor.evaluation.figures)
    lines += [_rule(predictor), *_notes(predictor)]
    return "\n".join(printable(line) for line in lines)


def summary_html(predictor: Predictor) -> str:
    """Return the same as a fragment of HTML."""
    from minrisk.output.report.page import render_summary  # Matplotlib is slow to import.

    sentences = [_introduction(predictor), _rule(predictor), *_notes(predictor)]
    return render_summary(predictor.evaluation, sentences)


def _introduction(predictor: Predictor) -> str:
    """Return the sentence on the model, and those that lead to the figures of its test."""
    model = predictor.model
    text = (
        f"Predictor of {predictor.target or 'the classes'} ({listed(predictor.classes)}): the "
        f"{model.name} model of {round(model.summary.totals.sum()):,} rows and "
        f"{len(model.plan.used_columns):,} columns."
    )
    if training := predictor.training:
        text += f" {' '.join(training.headline)} {training.tested_on}:"
    return text


def _rule(predictor: Predictor) -> str:
    """Return the sentence on how rows are decided."""
    if predictor.training and predictor.training.threshold_in_words:
        return predictor.training.threshold_in_words
    if predictor.cutoff:
        return str(predictor.cutoff)
    if predictor.costs:
        return "Each row gets the action of least expected cost."
    return "Each row gets the likeliest class."


def _notes(predictor: Predictor) -> list[str]:
    """Return the last notices first, as those are the caveats, which matter most."""
    notes = [f"Note: {notice}" for notice in reversed(predictor.notices[-_MOST_NOTICES:])]
    if len(predictor.notices) > _MOST_NOTICES:
        notes.append("The other notices are in .notices.")
    return notes
