"""A scorecard as tables of text, for the terminal and the page alike."""

import textwrap
from collections.abc import Iterator
from typing import Any

from minrisk.base.formatting import count
from minrisk.output.report.text_tables import Section

_WIDEST_BIN = 50


def card_in_words(card: dict[str, Any]) -> str:
    scale = card["scale"]
    return (
        f"Start from {card['base_points']:,} points, and add each column's. The more points, the "
        f"less likely is “{card['positive']}”: {scale['points']:g} are odds of {scale['odds']:g} "
        f"to 1 against it, and every {scale['double']:g} more double them. The rate is its share "
        "of a bin's rows. A weight of evidence above 0 speaks against it."
    )


def card_sections(card: dict[str, Any], width: int = _WIDEST_BIN) -> Iterator[Section]:
    """A long list of levels runs on over further rows."""
    for column in card["columns"]:
        rows = [["Bin", "Points", "Rows", "Rate", "Weight of evidence"]]
        for each in column["bins"]:
            first, *rest = textwrap.wrap(each["bin"], width, subsequent_indent="  ") or [""]
            rate = "" if each["rate"] is None else f"{each['rate']:.1%}"
            evidence = f"{each['weight_of_evidence']:.3f}"
            rows.append([first, str(each["points"]), count(each["rows"]), rate, evidence])
            rows += [[line, "", "", "", ""] for line in rest]
        title = f"{column['name']}: information value {column['information_value']:.3f}"
        yield Section(title, rows, "<>>>>")
