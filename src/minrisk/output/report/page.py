"""The report: one offline HTML file. Users' text reaches it only through escaping."""

import io
import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes

from minrisk.base import formatting
from minrisk.base.files.file_kinds import REPORT
from minrisk.base.files.writing import replacing
from minrisk.base.user_text import printable
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.figures import PeriodFigures
from minrisk.output.report import plots, text_tables
from minrisk.output.report.plain_words import plain_summary
from minrisk.output.report.sweep import (
    budget_stops,
    can_slide,
    dots_of,
    flagged_scores,
    has_curve,
    slider_stops,
    threshold_costs,
)
from minrisk.output.report.text_tables import business_sections, segment_warnings

_MOST_WARNINGS = 1
_CAPTIONS = {
    "scores": ("Scores of each class", "The less they overlap, the better any threshold can do."),
    "thresholds": ("The trade-off", "A stricter threshold gives up recall for precision."),
    "cost": (
        "Cost against the threshold",
        "The lowest point is the best threshold for these rows.",
    ),
    "precision_recall": ("Precision and recall", "The nearer to the top right corner, the better."),
    "roc": ("ROC curve", "Top left is perfect; the diagonal is guessing."),
    "reliability": ("Reliability", "On the diagonal, probabilities mean what they say."),
}


def render_report(
    e: Evaluation,
    title: str,
    *,
    path: str | os.PathLike[str] | None = None,
    force: bool = False,
    subtitle: str = "",
    lead: Sequence[str] = (),
    notes: Sequence[str] = (),
    model: Mapping[str, object] | None = None,
    caveats: Sequence[str] = (),
    periods: Sequence[PeriodFigures] = (),
) -> str:
    """The page on one evaluation, which is also written to `path` if there is one.

    `lead` comes before the summary and `notes` after it.
    `model` has what the template shows of a model.
    """
    figures = e.figures
    drawn = [(*_CAPTIONS[name], svg(plots.draw(e, name), name)) for name in _plot_names(e)]
    sections, curve = business_sections(figures), figures.savings
    pictures: dict[str, Markup] = {
        name: svg(plots.draw(e, name), name) for name in ("savings", "gains") if name in sections
    }
    dots, flagged = dots_of(e) if e.positive is not None and e.matrix.any() else (None, 0)
    return render(
        "evaluation.html",
        path,
        force=force,
        title=title,
        subtitle=subtitle,
        sentences=[*lead, *plain_summary(figures), *notes],
        caveats=[*caveats, *islice(segment_warnings(figures), _MOST_WARNINGS)],
        **{"drivers": (), "planes": (), **(model or {})},
        sections=sections,
        pictures=pictures,
        budget=curve and budget_stops(curve),
        periods=periods,
        figures=figures,
        flagged_scores=flagged_scores(e),
        others=plots.others_name(e),
        plots=drawn,
        dots=dots,
        flagged=flagged,
        stops=slider_stops(e, dots) if dots and can_slide(e) else None,
    )


def render(
    template: str, path: str | os.PathLike[str] | None, *, force: bool = False, **content: object
) -> str:
    """Fill in a template, and write the page to `path` if there is one."""
    page = templates().get_template(template).render(content)
    if path is not None:
        with replacing(path, REPORT, force=force) as stream:
            stream.write(page.encode())
    return page


def _plot_names(e: Evaluation) -> list[str]:
    if e.scores is None or (e.positive is not None and not has_curve(e)):
        return []
    names = ["scores", "thresholds"] if has_curve(e) else []
    names += ["cost"] if names and threshold_costs(e) is not None else []
    names += ["precision_recall", "roc"]
    if e.has_probabilities:
        names.append("reliability")
    return names


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("minrisk.output.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda shown: printable(shown) if type(shown) is str else shown,
    )
    environment.globals.update(zip=zip, text=text_tables, formatting=formatting)
    return environment


def svg(ax: Axes, name: str) -> Markup:
    """The plot as inline SVG. Its text stays text, which Matplotlib escapes."""
    buffer, figure = io.StringIO(), ax.get_figure(root=True)
    assert figure is not None
    blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    text_as_text = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name})
    with text_as_text, warnings.catch_warnings():
        # The browser's fonts draw the text, and a long label only costs some margin.
        harmless = "Glyph .* missing|constrained_layout not applied|Matplotlib currently"
        warnings.filterwarnings("ignore", harmless)
        figure.savefig(buffer, format="svg", metadata=blank, transparent=True)
    drawing = buffer.getvalue()
    return Markup(drawing[drawing.index("<svg") :].replace('<g id="', f'<g id="{name}-'))


def render_summary(e: Evaluation | None, lines: Sequence[str]) -> str:
    """A few sentences and the main figures, for a notebook."""
    figures = e.figures if e else None
    sentences = [*lines[:1], *(plain_summary(figures) if figures else ()), *lines[1:]]
    return render("summary.html", None, sentences=sentences, figures=figures)
