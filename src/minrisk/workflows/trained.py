"""What training found: as data, in words, and as a report."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from minrisk.reading.dataset import ColumnProfile
from minrisk.storage.model_file import Saved
from minrisk.training.holdout import FOLDS
from minrisk.workflows.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Trained:
    """`source` names the data, and `rows` counts those of its rows that have a label."""

    saved: Saved
    evaluation: Evaluation
    source: str
    rows: int
    profiles: tuple[ColumnProfile, ...]
    cross_validated: bool

    def to_dict(self) -> dict[str, Any]:
        model = self.saved.model
        method = "cross-validation" if self.cross_validated else "holdout"
        return {
            "file": self.source,
            "target": self.saved.target,
            "rows": self.rows,
            "model": model.plan.recipe.model,
            "classes": model.classes,
            "columns": list(map(asdict, self.profiles)),
            "test": {"method": method} | self.evaluation.to_dict(),
            "cutoff": self.saved.cutoff and msgspec.structs.asdict(self.saved.cutoff),
            "fitted_rows": int(model.summary.totals.sum()),
        }

    @property
    def tested_on(self) -> str:
        method = f"{FOLDS}-fold cross-validation" if self.cross_validated else "held out"
        rows = self.evaluation._outcomes.counts.sum()
        return f"On {rows:,.0f} rows that the model did not see ({method})"

    @property
    def threshold_in_words(self) -> str | None:
        if not (cutoff := self.saved.cutoff) or cutoff.promise:
            return str(cutoff) if cutoff else None
        return (
            f"{cutoff} That gave the best F{self.evaluation._beta:g} on the test rows, which "
            "flatters their figures a little."
        )

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        from minrisk.report.page import render_report  # Matplotlib is slow to import

        plan, evidence = self.saved.model.plan, self.saved.model.origin.evidence or ()
        columns = zip(map(plan.name_of, plan.used_columns), evidence)
        return render_report(
            self.evaluation,
            f"Predicting {self.saved.target} in {Path(self.source).name}",
            path=path,
            subtitle=f"{self.tested_on}.",
            notes=[words] if (words := self.threshold_in_words) else [],
            evidence=sorted(columns, key=lambda column: -column[1]),
        )
