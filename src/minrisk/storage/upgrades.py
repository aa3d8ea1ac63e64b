"""Bring an older model file's content to today's format, one version at a time.

A step works on the decoded JSON and passes on what it does not know, so that is refused later.
"""

from typing import Any

Document = dict[str, Any]


def _to_version_2(content: Document) -> Document:
    """One rule in place of two fields, and flat settings. New fields get format 1's values."""
    costs, cutoff = content.pop("costs"), content.pop("cutoff")
    rule = {"type": "threshold", **cutoff} if cutoff else costs and {"type": "costs", **costs}
    content["settings"] |= content["settings"].pop("smoothing")
    for factor in content["factors"]:
        for group in factor.get("groups", ()):
            group["bin_of_code"] = group.pop("view")
    return {"rule": rule, **content}


def _to_version_3(content: Document) -> Document:
    """Version 3 only adds fields, whose defaults say what an older file meant."""
    return content


_STEPS = [_to_version_2, _to_version_3]
VERSION = len(_STEPS) + 1


def upgraded(content: Document, version: int) -> Document:
    for step in _STEPS[version - 1 :]:
        content = step(content)
    return content
