"""Leave out the text that HTML hides from its reader, where spam puts words that look like ham.

Only inline styles and plain rules for a class or an ID are understood.
"""

import re
from typing import NamedTuple

Style = dict[bytes, bytes]
"""The values of CSS properties, by name."""

# These limits bound the time that a hostile mail can take. Stored counts depend on them.
_MAX_DEPTH = 200  # How many open elements are remembered.
_MAX_SELECTORS = 200  # How many selectors of one rule are read.
_MAX_RULE_BYTES = 2000  # How much of one rule's declarations is read.

_MAY_HIDE = rb"display\s*+(?::|&)|hidden|collapse|opacity|font-size\s*+:\s*+(?:0|1p[xt])"
_ZERO = rb"0(?:\.0*)?[a-z%]*"
_ATTRIBUTE = rb"""\s([\w-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?"""
_VOID_ELEMENTS = frozenset(
    b"area base br col embed hr img input link meta source track wbr".split()
)
_BLOCKS = frozenset(b"p div table ul ol h1 h2 h3 h4 h5 h6 pre blockquote center form".split())
_PROPERTIES = b"display visibility opacity font-size overflow height max-height width".split()
_UNCONDITIONAL_MEDIA = [b"@media", b"screen"], [b"@media", b"all"]


class _Element(NamedTuple):
    """An open element, and the ways in which it hides its text.

    A child can make itself visible or its font larger, but it cannot undo `is_removed`.
    """

    name: bytes = b""
    is_removed: bool = False
    is_invisible: bool = False
    is_tiny: bool = False


def visible_texts(pieces: list[bytes]) -> list[bytes]:
    """Return the texts that a reader sees, from `pieces` that are texts and tags by turns."""
    html = b"".join(pieces).lower()
    if not re.search(_MAY_HIDE, html):
        return pieces[::2]
    style_sheet = b"".join(re.findall(rb"<style[^<>]*+>((?:[^<]|<!--)*+)", html))
    rules = _style_rules(style_sheet)

    visible = pieces[:1]
    stack = [_Element()]
    for tag, text in zip(map(bytes.lower, pieces[1::2]), pieces[2::2]):
        if match := re.match(rb"<(/?)(\w++)", tag):
            is_closing, name = match.groups()
            if is_closing:
                _close(stack, name)
            elif name not in _VOID_ELEMENTS:
                _open(stack, name, _style_of(name, tag, rules))
        element = stack[-1]
        if not (element.is_removed or element.is_invisible or element.is_tiny):
            visible.append(text)
    return visible


def _close(stack: list[_Element], name: bytes) -> None:
    """Close the innermost open element of this name, and all that are inside it."""
    innermost_first = [element.name for element in reversed(stack)]
    if name in innermost_first:
        del stack[-1 - innermost_first.index(name) :]


def _open(stack: list[_Element], name: bytes, style: Style) -> None:
    """Open an element, after closing those whose end tag HTML lets one leave out before it."""
    implicitly_closed: tuple[bytes, ...] = ()
    if name in _BLOCKS:
        implicitly_closed = (b"p",)
    elif name == b"tr":
        implicitly_closed = b"tr", b"td"
    elif name in (b"li", b"td"):
        implicitly_closed = (name,)
    while stack[-1].name in implicitly_closed:
        stack.pop()
    del stack[1 : len(stack) - _MAX_DEPTH]
    stack.append(_child_of(stack[-1], name, style))


def _child_of(parent: _Element, name: bytes, style: Style) -> _Element:
    """Return an element that inherits from its parent whatever its style does not set."""
    if not style:
        return parent._replace(name=name)

    def is_zero(*properties: bytes) -> bool:
        return any(re.fullmatch(_ZERO, style[each]) for each in properties if each in style)

    is_clipped = style.get(b"overflow") == b"hidden" and is_zero(b"height", b"max-height", b"width")
    is_removed = style.get(b"display") == b"none" or is_clipped or is_zero(b"opacity")
    is_invisible = parent.is_invisible
    if visibility := style.get(b"visibility"):
        is_invisible = visibility in (b"hidden", b"collapse")
    is_tiny = parent.is_tiny
    if font_size := style.get(b"font-size"):
        is_tiny = font_size in (b"1px", b"1pt") or is_zero(b"font-size")
    return _Element(
        name,
        is_removed=parent.is_removed or is_removed,
        is_invisible=is_invisible,
        is_tiny=is_tiny,
    )


def _style_of(name: bytes, tag: bytes, rules: dict[bytes, Style]) -> Style:
    """Return the style that a tag gets from its attributes, the rules and its inline style."""
    attributes = {key: value.strip(b"\"'") for key, value in re.findall(_ATTRIBUTE, tag)}
    style = {}
    if b"hidden" in attributes:
        style[b"display"] = b"none"
    if name == b"font" and b"size" in attributes:
        style[b"font-size"] = b"medium"
    if rules:
        selectors = [b"." + each for each in attributes.get(b"class", b"").split()]
        selectors.append(b"#" + attributes.get(b"id", b""))
        for selector in selectors:
            style |= rules.get(selector, {})
            style |= rules.get(name + selector, {})
    return style | _declared_style(attributes.get(b"style", b""))


def _declared_style(declarations: bytes) -> Style:
    """Return those of the CSS declarations that can hide text."""
    declarations = re.sub(rb"&#0*58;|&#x0*3a;|&colon;", b":", _without_comments(declarations))
    style = {}
    for declaration in declarations.split(b";"):
        without_priority = declaration.partition(b"!")[0]
        name, _, value = without_priority.partition(b":")
        if value:
            style[name.strip()] = value.strip()
    return {name: style[name] for name in _PROPERTIES if name in style}


def _without_comments(css: bytes) -> bytes:
    """Return the style sheet without its comments, and without HTML's comment marks."""
    return re.sub(rb"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", b"", css)


def _style_rules(style_sheet: bytes) -> dict[bytes, Style]:
    """Return each selector's style, without the rules that hold only on some screens."""
    rules: dict[bytes, Style] = {}
    preludes = []  # What stands before each brace that is still open.
    for text, brace in re.findall(rb"([^{}]*+)([{}]|\Z)", _without_comments(style_sheet)):
        if brace == b"{":
            preludes.append(text)
        elif preludes:
            selectors = preludes.pop().split(b",")[:_MAX_SELECTORS]
            if not preludes or preludes[-1].split() in _UNCONDITIONAL_MEDIA:
                style = _declared_style(text[:_MAX_RULE_BYTES])
                for selector in selectors:
                    rules.setdefault(selector.strip(), {}).update(style)
    return rules
