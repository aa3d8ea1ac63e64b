"""Keep users' text from being taken for a terminal's command, or for one of our own names."""

from collections.abc import Container


def printable(text: str) -> str:
    """Return the text with an escape for each character that a terminal obeys or a page hides."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )


def unused_name(name: str, taken: Container[str]) -> str:
    """Return the name, with underscores added until it is not among those `taken`.

    >>> unused_name("row", ["row", "row_"])
    'row__'
    """
    while name in taken:
        name += "_"
    return name
