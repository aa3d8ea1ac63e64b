"""What `minrisk evaluate` found for the classifiers in a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minrisk.base import formatting
from minrisk.evaluation.comparing.paired_tests import Comparison
from minrisk.evaluation.comparing.verdict import ModelComparison
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.thresholds import Threshold

_TEST_NAMES = {
    "delong": "DeLong's test",
    "mcnemar": "McNemar's test",
    "jackknife": "a jackknife",
    "stratified": "a stratified z-test",
}
_FIGURE_NAMES = {"auc": "AUC", "accuracy": "accuracy"}


@dataclass(frozen=True, eq=False)
class JudgedClassifier:
    """A classifier's evaluation, and the threshold that was `chosen` for it, if one was.

    Attributes:
        of_scores: The evaluation of the scores alone, where cross-validation has split weighted
            rows, which can then no longer be paired with another classifier's.
        scores_name: The column of its scores, if it is named for a column of decisions.
    """

    name: str
    evaluation: Evaluation
    chosen: Threshold | None = None
    of_scores: Evaluation | None = None
    scores_name: str | None = None

    @property
    def title(self) -> str:
        """Its name, with that of its scores if those are another column."""
        return f"{self.name} with the scores {self.scores_name}" if self.scores_name else self.name

    @property
    def paired(self) -> Evaluation:
        """The evaluation whose rows are those of the file's other classifiers."""
        return self.of_scores or self.evaluation

    def to_dict(self) -> dict[str, Any]:
        """Return the classifier's figures as `--json` prints them."""
        chosen = None
        if self.chosen:
            chosen = {
                "goal": self.chosen.goal,
                "threshold": self.chosen.threshold,
                "best_promise": self.chosen.best_promise,
                "more_rows": self.chosen.more_rows,
                "summary": self.chosen.worded(flags=True),
            }
        return {"name": self.name, **self.evaluation.to_dict(), "chosen": chosen}


@dataclass(frozen=True, eq=False)
class JudgedPair:
    """The paired test of the classifiers that are named `a` and `b`."""

    a: str
    b: str
    comparison: Comparison

    @property
    def summary(self) -> str:
        """The test's result in a sentence."""
        result = self.comparison
        test = f"{_FIGURE_NAMES[result.figure]}, by {_TEST_NAMES[result.test]}"
        p_value = formatting.p_value(result.p_value)
        return f"{self.a} minus {self.b} in {test}: {result.difference}, p = {p_value}."

    def to_dict(self) -> dict[str, Any]:
        """Return the test as `--json` prints it."""
        return {
            "a": self.a,
            "b": self.b,
            "test": self.comparison.test,
            "difference": self.comparison.difference.to_dict(),
            "p_value": self.comparison.p_value,
            "summary": self.summary,
        }


@dataclass(frozen=True, eq=False)
class Judged:
    """The result for each classifier in a file and for each pair, and the verdict on them all."""

    classifiers: list[JudgedClassifier]
    pairs: list[JudgedPair]
    verdict: ModelComparison | None = None

    @property
    def pair_lines(self) -> list[str]:
        """The paired tests in words. They ignore costs, so a verdict in money stands alone."""
        lines = [pair.summary for pair in self.pairs]
        if not lines or not self.verdict:
            return lines
        if self.verdict.figure == "cost":
            return []
        return [*lines, "Each test is two-sided and for its pair alone. Go by the verdict."]

    def to_dict(self) -> dict[str, Any]:
        """Return everything as `--json` prints it."""
        return {
            "classifiers": [classifier.to_dict() for classifier in self.classifiers],
            "comparisons": [pair.to_dict() for pair in self.pairs],
            "verdict": self.verdict.to_dict() if self.verdict else None,
        }

    def write_report(self, path: Path, source: Path | None, *, force: bool) -> None:
        """Write the report: any comparison of all the classifiers, and then the first in detail."""
        # Matplotlib is slow to import.
        from minrisk.output.report.comparison_page import comparison_parts
        from minrisk.output.report.page import Compared, render_report
        from minrisk.output.report.table_layout import Section

        first = self.classifiers[0]
        notes = [first.chosen.worded(flags=True)] if first.chosen else []
        title = f"Evaluation of {first.title}"
        lead = []
        compared = None
        if self.verdict:
            title = f"Comparison of {', '.join(each.name for each in self.classifiers)}"
            lead = [self.verdict.summary, f"This is how {first.name}, the first, does:"]
            sections, pictures = comparison_parts(self.verdict)
            if self.pair_lines:
                rows = [[line] for line in ("Test", *self.pair_lines)]
                sections.append(Section("Paired tests", rows, "<"))
            compared = Compared((sections, pictures), heading=f"{first.name} in detail")
        else:
            notes += self.pair_lines
        if source:
            title += f" in {source.name}"
        render_report(
            first.evaluation,
            title,
            path=path,
            force=force,
            lead=lead,
            notes=notes,
            compared=compared,
        )
