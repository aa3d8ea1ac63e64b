"""The report: one offline HTML file. Users' text reaches it only through escaping."""

import io
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, NewType

import jinja2
import matplotlib
from matplotlib.axes import Axes

from minrisk.base import formatting
from minrisk.base.files.file_kinds import REPORT
from minrisk.base.files.writing import replacing
from minrisk.base.user_text import printable
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.figures import PeriodFigures
from minrisk.output.report import figure_words, page_tables, plots, text_tables
from minrisk.output.report.action_words import ActionWords
from minrisk.output.report.business_tables import business_sections
from minrisk.output.report.details_text import details_sections
from minrisk.output.report.lettering import told_apart
from minrisk.output.report.plain_words import plain_summary
from minrisk.output.report.segment_tables import segment_warnings
from minrisk.output.report.sweep import (
    budget_stops,
    can_slide,
    dots_of,
    flagged_scores,
    has_curve,
    slider_stops,
    threshold_costs,
)
from minrisk.output.report.table_layout import Section

if TYPE_CHECKING:
    from minrisk.explaining.effects.result import TellingWords
    from minrisk.output.report.advice import Advice

Svg = NewType("Svg", str)
"""A plot's markup, as `svg` makes it. It is the one value that the templates do not escape."""

# The summary warns of at most this many segments. Their table has all the warnings.
_MOST_WARNINGS = 1
# A class's name has this many cells above its half of the dots.
_DOT_NAME_CELLS = 20
# The heading and the caption of each plot at the foot of a report.
CAPTIONS = {
    "scores": ("Scores of each class", "The less they overlap, the better any threshold can do."),
    "thresholds": ("The trade-off", "A stricter threshold gives up recall for precision."),
    "cost": (
        "Cost against the threshold",
        "The lowest point is the best threshold for these rows.",
    ),
    "precision_recall": ("Precision and recall", "The nearer to the top right corner, the better."),
    "roc": ("ROC curve", "Top left is perfect; the diagonal is guessing."),
    "reliability": ("Reliability", "On the diagonal, probabilities mean what they say."),
    "calibration": (
        "Calibration curve",
        "The observed share, smoothed, with its band. Under the diagonal, the probabilities "
        "are too high.",
    ),
    "decision_curve": (
        "Decision curve",
        "A model helps at the thresholds where it beats both flagging all rows and flagging none.",
    ),
}


class Picture(NamedTuple):
    """A plot as inline SVG, with its heading and its caption."""

    heading: str
    caption: str
    drawing: Svg


@dataclass(frozen=True)
class ModelPictures:
    """What a training report shows of the model.

    Attributes:
        drivers: The importances, and the effects of the most important columns.
        words: The telling words of those of them that are texts.
        cost_columns: The columns that hold each row's own costs.
        planes: The decision regions of pairs of columns.
    """

    drivers: Sequence[Picture]
    words: Mapping[str, "TellingWords"]
    cost_columns: Sequence[str]
    planes: Sequence[Picture]


class Compared(NamedTuple):
    """A comparison's tables and pictures, and the heading of the evaluation that follows them."""

    parts: tuple[Sequence[Section], Sequence[Picture]]
    heading: str


def render_report(
    evaluation: Evaluation,
    title: str,
    *,
    path: str | os.PathLike[str] | None = None,
    force: bool = False,
    subtitle: str = "",
    lead: Sequence[str] = (),
    notes: Sequence[str] = (),
    model: ModelPictures | None = None,
    caveats: Sequence[str] = (),
    periods: Sequence[PeriodFigures] = (),
    compared: Compared | None = None,
    target: str | None = None,
    advice: "Advice | None" = None,
) -> str:
    """Return the page on one evaluation, which is also written to `path` if there is one.

    The sentences of `lead` come before the summary, and those of `notes` after it.
    """

    def drawing(name: str) -> Svg:
        return svg(plots.draw(evaluation, name), name)

    figures = evaluation.figures
    sections = business_sections(figures, target)
    curves = []
    for name in _plot_names(evaluation):
        heading, caption = CAPTIONS[name]
        curves.append(Picture(heading, caption, drawing(name)))
    dots = None
    n_flagged_dots = 0
    if evaluation.positive is not None and evaluation.matrix.any():
        dots, n_flagged_dots = dots_of(evaluation)
    return render(
        "evaluation.html",
        path,
        force=force,
        title=title,
        subtitle=subtitle,
        sentences=[*lead, *plain_summary(figures, target), *notes],
        caveats=[*caveats, *islice(segment_warnings(figures, target), _MOST_WARNINGS)],
        advice=advice,
        model=model,
        sections=sections,
        pictures={name: drawing(name) for name in ("savings", "gains") if name in sections},
        budget=budget_stops(figures.savings) if figures.savings else None,
        periods=periods,
        compared=compared,
        details=details_sections(evaluation),
        figures=figures,
        words=ActionWords.of(figures, target),
        flagged_scores=flagged_scores(evaluation),
        dot_names=told_apart([evaluation.positive, plots.others_name(evaluation)], _DOT_NAME_CELLS),
        plots=curves,
        dots=dots,
        flagged=n_flagged_dots,
        stops=slider_stops(evaluation, dots) if dots and can_slide(evaluation) else None,
    )


def render_summary(
    evaluation: Evaluation | None, lines: Sequence[str], target: str | None = None
) -> str:
    """Return the lines and the main figures for a notebook, with the summary after the first."""
    figures = evaluation.figures if evaluation else None
    summary = plain_summary(figures, target) if figures else []
    sentences = [*lines[:1], *summary, *lines[1:]]
    return render("summary.html", None, sentences=sentences, figures=figures)


def render(
    template: str, path: str | os.PathLike[str] | None, *, force: bool = False, **content: object
) -> str:
    """Return a template filled in with the content, and write it to `path` if there is one."""
    page = templates().get_template(template).render(content)
    if path is not None:
        with replacing(path, REPORT, force=force) as stream:
            stream.write(page.encode())
    return page


@cache
def templates() -> jinja2.Environment:
    """Return the templates. They escape all text, and show control characters as such."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("minrisk.output.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda shown: printable(shown) if type(shown) is str else shown,
    )
    environment.globals.update(
        zip=zip,
        text=text_tables,
        figure_words=figure_words,
        formatting=formatting,
        layout=page_tables,
    )
    environment.tests.update(breakable=page_tables.has_long_word)
    return environment


def svg(ax: Axes, name: str) -> Svg:
    """Return the plot as inline SVG. Its text stays text, which Matplotlib escapes.

    The `name` keeps its elements' IDs apart from those of the page's other plots.
    """
    figure = ax.get_figure(root=True)
    assert figure is not None
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    text_as_text = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name})
    with text_as_text, warnings.catch_warnings():
        # The browser's fonts draw the text, and a long label only costs some margin.
        harmless = "Glyph .* missing|constrained_layout not applied|Matplotlib currently"
        warnings.filterwarnings("ignore", harmless)
        figure.savefig(buffer, format="svg", metadata=no_metadata, transparent=True)
    document = buffer.getvalue()
    element = document[document.index("<svg") :]
    return Svg(element.replace('<g id="', f'<g id="{name}-'))


def _plot_names(evaluation: Evaluation) -> list[str]:
    """Return the names of those plots at the foot of a report that suit the evaluation."""
    if evaluation.scores is None:
        return []
    names = []
    if has_curve(evaluation):
        names += ["scores", "thresholds"]
        if threshold_costs(evaluation) is not None:
            names.append("cost")
    elif evaluation.positive is not None:  # No row is of the positive class.
        return []
    names += ["precision_recall", "roc"]
    if evaluation.has_probabilities:
        names.append("reliability")
    if evaluation.details.calibration_curve:
        names.append("calibration")
    if evaluation.details.decision_curve:
        names.append("decision_curve")
    return names
