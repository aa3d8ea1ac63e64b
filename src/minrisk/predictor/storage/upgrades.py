"""Bring an older model file's content to today's format, one version at a time.

A step works on the decoded JSON and passes on what it does not know, so that is refused later.
Steps name the stored keys and no class, so the classes' fields may be in any order.
"""

import re
from typing import Any

Document = dict[str, Any]

# Formats 1 and 2 stored a promise as this sentence.
_WORDED_PROMISE = re.compile(
    r"a (?P<figure>precision|recall) of at least (?P<target>\S+), "
    r"at (?P<percent>\S+)% confidence(?P<proviso>.*)",
    re.DOTALL,
)
# Format 2 stored each tree as a list of these fields.
_TREE_FIELDS = ("owner", "columns", "values", "masks")


def _to_version_2(content: Document) -> Document:
    """Store one rule in place of two fields, and flatten the settings."""
    costs = content.pop("costs")
    cutoff = content.pop("cutoff")
    rule = None
    if cutoff:
        rule = {"type": "threshold", **cutoff}
    elif costs:
        rule = {"type": "costs", **costs}
    content["settings"] |= content["settings"].pop("smoothing")
    for factor in content["factors"]:
        for group in factor.get("groups", ()):
            group["bin_of_code"] = group.pop("view")
    return {"rule": rule, **content}


def _to_version_3(content: Document) -> Document:
    """Store a promise as values, a tree's fields by name, and the group with the reading rules.

    New fields have defaults that say what an older file meant.
    """
    for factor in content["factors"]:
        corrections = factor.get("corrections", {})
        if trees := corrections.get("trees"):
            corrections["trees"] = [dict(zip(_TREE_FIELDS, tree, strict=True)) for tree in trees]
    content["origin"].pop("evidence", None)  # The columns' ranking is now computed when needed.
    baseline = content.get("baseline") or {}
    if (group := baseline.pop("group", None)) and content["reading"] is not None:
        content["reading"]["group"] = group
    rule = content["rule"]
    if rule and isinstance(rule.get("promise"), str):
        rule["promise"] = promise_from_words(rule["promise"])
    return content


def promise_from_words(words: str) -> Document:
    """Return the fields of a promise that release 0.1.0 or 0.2.0 stored as a sentence."""
    found = _WORDED_PROMISE.fullmatch(words)
    if not found:
        raise ValueError("the promise cannot be read")
    return {
        "figure": found["figure"],
        "target": float(found["target"]),
        "confidence": float(found["percent"]) / 100,
        "proviso": {"earlier_wording": found["proviso"]},
    }


_STEPS = [_to_version_2, _to_version_3]
VERSION = len(_STEPS) + 1


def upgraded(content: Document, version: int) -> Document:
    """Return the content of a file of this version as today's format has it."""
    for step in _STEPS[version - 1 :]:
        content = step(content)
    return content
