"""The safety net: categories or texts that look like numbers, dates or times."""

import re

from minrisk.base.notices import Notice
from minrisk.data.tables.table import Column, Strings

_MONTH = "jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_PATTERNS = {
    "dates": rf"(?i).{{0,14}}(?:\d[-/.]\d\d?[-/.]\d|\d\D{{3,20}}(?:19|20)\d\d|"
    rf"(?:{_MONTH})\w*\W*\d\d"
    r"|(?:19|20)\d\d(?:[-/年]|[- ]?[QWM])\d|(?:\d/|Q\d.?)(?:19|20)\d\d|\d{8}T\d|Date\(\d).{0,40}",
    "times": r"(?i)\d+(?:[:h]\d\d.{0,16}| ?[ap]\.?m\.?)|\d+ ?[dhm]\w* \d+ ?[hms].{0,12}",
    "numbers": r"(?:[^\w\s]{1,2}|[A-Z]{1,3}[$£¥]|[A-Z]{3} |(?i:kr|rs|rp)\.?|[A-Za-z]{2}\.? "
    r"(?=\d+[.,]))? ?[-+]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+|[a-zKMVW]|[^\0-\x7f]|[^\W\d]{2,5}|"
    r"[^\w\s]\D{0,5}|(?<= )\D{1,14}(?:\d|100km)?|/\d+)?",
}
_PROBED, _SHARE = 200, 0.6
_FEW_CODES = 10  # so few whole numbers lose nothing as categories


def look_alike_notice(name: object, column: Column) -> Notice | None:
    """None unless most cells look so."""
    if not isinstance(column, Strings):
        return None
    codes = column.codes[column.codes >= 0]
    cells = [column.levels[k].strip() for k in codes[:: len(codes) // _PROBED + 1].tolist()]
    if len(set(cells)) <= _FEW_CODES and all(map(str.isdecimal, cells)):
        return None
    for what, pattern in _PATTERNS.items():
        alike = [cell for cell in cells if len(cell) < 60 and re.fullmatch(pattern, cell)]
        if len(alike) > _SHARE * len(cells):
            examples = tuple(dict.fromkeys(alike))[:3]
            return Notice("look-alikes", str(name), what=what, cells=examples)
    return None
