"""The result of `evaluate`: its figures, and the ways to show them."""

import os
from dataclasses import replace
from typing import Any

from minrisk.evaluation.figures import figures_of
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.ranking import Curve
from minrisk.report.business import business_sections
from minrisk.report.text import evaluation_lines, table_lines
from minrisk.words import printable


class Evaluation(Metrics):
    """How good some decisions and scores are. Every figure has a `value`, `low` and `high`.

    `counts`, `precision`, `recall`, `specificity`, `f`, `auc`, `average_precision` and `curve` are
    of the `positive` class against the rest; `by_class[label]` gives them for any class. Rejected
    rows count only in `coverage`, `cost` and the figures of the scores.
    """

    @property
    def curve(self) -> Curve:
        """Precision, recall and the false positive rate at every distinct score."""
        curve = self._ranking.curve
        if self._reversal is None:
            return curve
        return replace(curve, thresholds=self._reversal.back(curve.thresholds))

    def to_dict(self) -> dict[str, Any]:
        """Every figure that applies, with its interval, as `--json` prints them."""
        return figures_of(self)

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        title: str = "Evaluation",
        *,
        force: bool = False,
    ) -> str:
        """The report as one offline page. With a `path`, it is also written there.

        It replaces only an empty file or another report, unless `force` is true.
        """
        from minrisk.report.page import render_report  # Matplotlib is slow to import

        return render_report(self, title, path=path, force=force)

    def plot(self, name: str, ax: Any = None) -> Any:
        """Draw one of the report's plots on Matplotlib axes, or on new ones, and return them.

        The plots are "dots", "scores", "thresholds", "cost", "precision_recall", "roc",
        "reliability", "gains" and "savings".
        """
        from minrisk.report.plots import draw

        return draw(self, name, ax)

    def _repr_html_(self) -> str:
        from minrisk.report.page import render_summary

        return render_summary(self, [])

    def __repr__(self) -> str:
        lines = evaluation_lines(figures := self.to_dict())
        for name, section in business_sections(figures).items():
            if name in ("actions", "segments"):
                lines += [
                    "",
                    *table_lines(section.rows, section.align),
                    *map(printable, section.notes),
                ]
        return "\n".join(lines)
