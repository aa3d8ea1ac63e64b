"""The result of `monitor`, and the ways to show it."""

import os
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minrisk.base.user_text import printable
from minrisk.output.report.monitoring_text import monitoring_sections, monitoring_sentences
from minrisk.output.report.text_tables import table_lines

_MOST_DRAWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """How new rows compare with those that a model was trained on."""

    _found: dict[str, Any]

    @property
    def drifted(self) -> list[str]:
        """The columns that have drifted; first those that move the decisions most."""
        return list(self._found["drifted"])

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `minrisk monitor --json` prints it."""
        return deepcopy(self._found)

    def to_html(self, path: str | os.PathLike[str] | None = None, *, force: bool = False) -> str:
        """The report as one offline page. With a `path`, it is also written there.

        It replaces only an empty file or another report, unless `force` is true.
        """
        from minrisk.output.report.model_plots import draw_shift  # Matplotlib is slow to import
        from minrisk.output.report.page import render, svg

        found = self._found
        drifted = [each for each in found["columns"] if each["drifted"]][:_MOST_DRAWN]
        return render(
            "monitoring.html",
            path,
            force=force,
            title=f"Monitoring: {Path(found['file']).name}",
            subtitle=f"{found['rows']:,} rows, against those that the model was trained on.",
            sentences=monitoring_sentences(found),
            sections=list(monitoring_sections(found)),
            plots=[
                (
                    c["name"],
                    "",
                    svg(
                        draw_shift(
                            *([e[key] for e in c["cells"]] for key in ("cell", "before", "after"))
                        ),
                        f"shift{k}",
                    ),
                )
                for k, c in enumerate(drifted)
            ],
        )

    def __repr__(self) -> str:
        lines = list(map(printable, monitoring_sentences(self._found)))
        for section in monitoring_sections(self._found):
            lines += [
                "",
                printable(section.title),
                *table_lines(section.rows, section.align),
                *section.notes,
            ]
        return "\n".join(lines)
