"""Text that HTML hides from its reader. Spam hides good words there."""

import re

_HIDING = (
    rb"(?<![\w-])(?:display\s*+:\s*+none|visibility\s*+:\s*+(?:hidden|collapse)"
    rb"|opacity\s*+:\s*+0(?:\.0*+)?+(?![\d.]))"
)
_TINY = rb"font-size\s*+:\s*+(?:0(?:\.0*+)?+(?![\d.])|1p[xt])"
_HINTS = b"none", b"hidden", b"collapse", b"opacity", b"font-size"
_ATTRIBUTE = rb"""\s([\w-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?"""
_VOID = b"area base br col embed hr img input link meta source track wbr"
_DEEPEST = 200


def shown_texts(pieces: list[bytes]) -> list[bytes]:
    """`pieces` are texts and tags by turns. Only plain style rules are known."""
    texts, tags = pieces[::2], pieces[1::2]
    styles = [text for tag, text in zip(tags, texts[1:]) if tag[:6].lower() == b"<style"]
    whole = b"".join([*tags, *styles]).lower()
    if not any(hint in whole for hint in _HINTS):
        return texts
    if not re.search(rb"%b|%b|\shidden" % (_HIDING, _TINY), whole):
        return texts
    selectors, shown, void = _hiding_selectors(b"".join(styles).lower()), texts[:1], _VOID.split()
    open_tags: list[tuple[bytes, bool]] = []
    for tag, text in zip(map(bytes.lower, tags), texts[1:]):
        found, is_tiny = re.match(rb"<(/?)(\w++)", tag), False
        if found and found[1]:
            names = [name for name, _ in open_tags]
            if found[2] in names:
                del open_tags[len(names) - 1 - names[::-1].index(found[2]) :]
        elif found and found[2] not in void and len(open_tags) < _DEEPEST:
            if found[2] in (b"p", b"li", b"td") and open_tags and open_tags[-1][0] == found[2]:
                open_tags.pop()
            is_inside = bool(open_tags) and open_tags[-1][1]
            open_tags.append((found[2], is_inside or _hides(tag, selectors)))
            is_tiny = bool(re.search(_TINY, tag))  # a child may set its own size again
        if not is_tiny and not (open_tags and open_tags[-1][1]):
            shown.append(text)
    return shown


def _hides(tag: bytes, selectors: set[bytes]) -> bool:
    given = {name: value.strip(b"\"'") for name, value in re.findall(_ATTRIBUTE, tag)}
    own = {
        b"#" + given.get(b"id", b""),
        *(b"." + name for name in given.get(b"class", b"").split()),
    }
    return b"hidden" in given or bool(
        own & selectors or re.search(_HIDING, given.get(b"style", b""))
    )


def _hiding_selectors(sheet: bytes) -> set[bytes]:
    """A rule under @media hides only on some screens."""
    found, depth, before = set[bytes](), 0, b""
    for text, brace in re.findall(rb"([^{}]*+)([{}]|\Z)", sheet):
        if brace == b"}" and depth == 1 and re.search(_HIDING, text):
            found.update(map(bytes.strip, before.split(b",")))
        depth, before = max(depth + (1 if brace == b"{" else -1), 0), text
    return found
