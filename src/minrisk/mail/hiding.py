"""Text that HTML hides from its reader. Spam hides good words there."""

import re
from typing import NamedTuple

Style = dict[bytes, bytes]

_MAY_HIDE = rb"display\s*+(?::|&)|hidden|collapse|opacity|font-size\s*+:\s*+(?:0|1p[xt])"
_ZERO = rb"0(?:\.0*)?[a-z%]*"
_ATTRIBUTE = rb"""\s([\w-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?"""
_VOID = b"area base br col embed hr img input link meta source track wbr"
_BLOCKS = b"p div table ul ol h1 h2 h3 h4 h5 h6 pre blockquote center form"
_PROPERTIES = b"display visibility opacity font-size overflow height max-height width"
_DEEPEST = 200


class _Element(NamedTuple):
    """A child may undo the last two, but not the first."""

    name: bytes = b""
    is_gone: bool = False
    is_invisible: bool = False
    is_tiny: bool = False


def shown_texts(pieces: list[bytes]) -> list[bytes]:
    """`pieces` are texts and tags by turns. Only plain style rules are known."""
    whole = b"".join(pieces).lower()
    if not re.search(_MAY_HIDE, whole):
        return pieces[::2]
    rules = _rules(b"".join(re.findall(rb"<style[^<>]*+>((?:[^<]|<!--)*+)", whole)))
    shown, opened, void, blocks = pieces[:1], [_Element()], _VOID.split(), _BLOCKS.split()
    for tag, text in zip(map(bytes.lower, pieces[1::2]), pieces[2::2]):
        closes, name = found.groups() if (found := re.match(rb"<(/?)(\w++)", tag)) else (b"", b"")
        if closes:
            names = [each.name for each in opened]
            if name in names:
                del opened[len(names) - 1 - names[::-1].index(name) :]
        elif name and name not in void:
            ended = {b"p"} if name in blocks else {name} & {b"li", b"td", b"tr"}
            while opened[-1].name in ended | ({b"td"} if name == b"tr" else set()):
                opened.pop()
            del opened[1 : len(opened) - _DEEPEST]
            opened.append(_inside(opened[-1], name, _style_of(name, tag, rules)))
        if not any(opened[-1][1:]):
            shown.append(text)
    return shown


def _inside(parent: _Element, name: bytes, style: Style) -> _Element:
    def is_zero(*keys: bytes) -> bool:
        return any(re.fullmatch(_ZERO, style[key]) for key in keys if key in style)

    if not style:
        return parent._replace(name=name)
    is_clipped = style.get(b"overflow") == b"hidden" and is_zero(b"height", b"max-height", b"width")
    is_gone = style.get(b"display") == b"none" or is_clipped or is_zero(b"opacity")
    seen, size = style.get(b"visibility"), style.get(b"font-size")
    return _Element(
        name,
        parent.is_gone or is_gone,
        seen in (b"hidden", b"collapse") if seen else parent.is_invisible,
        size in (b"1px", b"1pt") or is_zero(b"font-size") if size else parent.is_tiny,
    )


def _style_of(name: bytes, tag: bytes, rules: dict[bytes, Style]) -> Style:
    given = {key: value.strip(b"\"'") for key, value in re.findall(_ATTRIBUTE, tag)}
    style = {b"display": b"none"} if b"hidden" in given else {}
    if name == b"font" and b"size" in given:
        style[b"font-size"] = b"medium"
    marks = [
        *(b"." + each for each in given.get(b"class", b"").split()),
        b"#" + given.get(b"id", b""),
    ]
    for mark in marks if rules else ():
        style |= rules.get(mark, {}) | rules.get(name + mark, {})
    return style | _declared(given.get(b"style", b""))


def _declared(text: bytes) -> Style:
    text = re.sub(rb"&#0*58;|&#x0*3a;|&colon;", b":", _without_comments(text))
    pairs = (each.partition(b"!")[0].partition(b":") for each in text.split(b";"))
    style = {key.strip(): value.strip() for key, _, value in pairs if value}
    return {key: style[key] for key in _PROPERTIES.split() if key in style}


def _without_comments(css: bytes) -> bytes:
    return re.sub(rb"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", b"", css)


def _rules(sheet: bytes) -> dict[bytes, Style]:
    """A rule under @media with a condition holds only on some screens."""
    found, headings = dict[bytes, Style](), list[bytes]()
    for text, brace in re.findall(rb"([^{}]*+)([{}]|\Z)", _without_comments(sheet)):
        if brace == b"{":
            headings.append(text)
        elif headings:
            selectors, style = headings.pop().split(b",")[:_DEEPEST], _declared(text[:2000])
            if not headings or headings[-1].split() in (
                [b"@media", b"screen"],
                [b"@media", b"all"],
            ):
                for selector in selectors:
                    found.setdefault(selector.strip(), {}).update(style)
    return found
