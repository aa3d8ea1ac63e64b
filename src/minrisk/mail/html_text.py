"""Find the text of HTML that its reader sees, as spam hides words that look like ham.

Only inline styles and plain rules for an element, a class or an ID are understood. A mail that was
learnt under an earlier edition of the rules is read by that edition, which finds less hidden text.
"""

import re
from functools import cache
from typing import NamedTuple

from minrisk.mail import colours
from minrisk.mail.colours import Colour
from minrisk.mail.message import FIRST_EDITION, SECOND_EDITION

Style = dict[bytes, bytes]
"""The values of CSS properties, by name."""

# These limits bound the time that a hostile mail can take. Stored counts depend on them.
_MAX_DEPTH = 200  # How many open elements are remembered.
_MAX_SELECTORS = 200  # How many selectors of one rule are read.
_MAX_RULE_BYTES = 2000  # How much of one rule's declarations is read.
_MAX_STYLE_SHEET_BYTES = 256 * 1024  # How much of a part's style sheets is read.

_MAY_HIDE = rb"display\s*+(?::|&)|hidden|collapse|opacity|font-size\s*+:\s*+(?:0|1p[xt])"
_MAY_HIDE_LATER = rb"<template|<datalist|font-size\s*+:\s*+[0-2.]|:\s*+-\d{3}"
_ZERO = rb"0(?:\.0*)?[a-z%]*"
_ATTRIBUTE = rb"""\s([\w-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?"""
_VOID_ELEMENTS = frozenset(
    b"area base br col embed hr img input link meta source track wbr".split()
)
_BLOCKS = frozenset(b"p div table ul ol h1 h2 h3 h4 h5 h6 pre blockquote center form".split())
_PROPERTIES = b"display visibility opacity font-size overflow height max-height width".split()
_LATER_PROPERTIES = b"color background-color background-image position left top text-indent".split()
_UNSHOWN_ELEMENTS = b"template", b"datalist"
_UNCONDITIONAL_MEDIA = [b"@media", b"screen"], [b"@media", b"all"]

_TAG = rb"<[a-zA-Z/!?][^<>]*+>"
# A comment, or an element whose content is neither markup nor shown, lasts to its end mark.
_UNSHOWN_OR_TAG = (
    rb"(?is)<!--(?:-?>|.*?(?:--!?>|\Z))"
    rb"|(?P<start><(?P<name>title|script|style|iframe|noembed|noframes)(?=[\s/>])[^<>]*+>)"
    rb"(?P<content>.*?)(?=</(?P=name)[\s/>]|\Z)|(?P<tag>%b)" % _TAG
)
_TINY_SIZE = rb"(?:[01]?\.\d+|[012])p[xt]|0?\.[01]\d*r?em|1?\d(?:\.\d+)?%"
_FAINT_OPACITY = rb"0?\.0\d*|\d%"
_OFF_SCREEN = rb"-\d{3,}[a-z%]*"


class _Element(NamedTuple):
    """An open element, and the ways in which it hides its text.

    A child can make itself visible or its font larger, but it cannot undo `is_removed`.
    """

    name: bytes = b""
    is_removed: bool = False
    is_invisible: bool = False
    is_tiny: bool = False
    colour: Colour = colours.BLACK
    background: Colour = colours.WHITE

    def shows_text(self) -> bool:
        """Return whether a reader sees the text that stands directly in the element."""
        if self.is_removed or self.is_invisible or self.is_tiny:
            return False
        return not colours.look_alike(self.colour, self.background)


def text_and_markup(html: bytes, edition: int, *, max_tags: int) -> tuple[bytes, list[bytes]]:
    """Return the text that a reader sees, with its character references, and the tags.

    >>> text_and_markup(b"<title>Minutes</title>Pills", 3, max_tags=9)
    (b'Pills', [b'<title>', b'</title>'])
    """
    if edition > SECOND_EDITION:
        texts, tags, style_sheet = _split(html, max_tags)
        markup = b"".join([*tags, style_sheet]).lower()
        may_hide = bool(
            re.search(_MAY_HIDE, markup)
            or re.search(_MAY_HIDE_LATER, markup)
            or b"color" in markup
            or b"background" in markup
            or b"text=" in markup
        )
    else:
        pieces = re.split(b"(%b)" % _TAG, html)
        texts = pieces[::2]
        tags = pieces[1::2]
        html = html.lower()
        style_sheet = b"".join(re.findall(rb"<style[^<>]*+>((?:[^<]|<!--)*+)", html))
        may_hide = edition > FIRST_EDITION and bool(re.search(_MAY_HIDE, html))
    if may_hide:
        texts = _visible_texts(texts, tags, _style_rules(style_sheet.lower(), edition), edition)
    return b"".join(texts), tags


def _split(html: bytes, max_tags: int) -> tuple[list[bytes], list[bytes], bytes]:
    """Return the texts, the tags between them, and the style sheet. A comment is an empty tag."""
    texts = []
    tags: list[bytes] = []
    style_sheets = []
    position = 0
    for match in re.finditer(_UNSHOWN_OR_TAG, html):
        texts.append(html[position : match.start()])
        if len(tags) >= max_tags:
            break
        position = match.end()
        tags.append(match["tag"] or match["start"] or b"<!---->")
        if match["name"] and match["name"].lower() == b"style":
            style_sheets.append(match["content"])
    else:
        texts.append(html[position:])
    return texts, tags, b"".join(style_sheets)[:_MAX_STYLE_SHEET_BYTES]


def _visible_texts(
    texts: list[bytes], tags: list[bytes], rules: dict[bytes, Style], edition: int
) -> list[bytes]:
    """Return those of the texts that a reader sees. A tag stands between each two of them."""

    @cache
    def name_of(tag: bytes) -> tuple[bytes, bool]:
        match = re.match(rb"<(/?)(\w++)", tag)
        return (match[2].lower(), bool(match[1])) if match else (b"", False)

    @cache
    def child_of(parent: _Element, name: bytes, tag: bytes) -> _Element:
        style = _style_of(name, tag.lower(), rules, edition)
        child = _child_of(parent, name, style)
        return _with_later_rules(child, style) if edition > SECOND_EDITION and style else child

    shows_text = cache(_Element.shows_text)
    visible = texts[:1]
    stack = [_Element()]
    for tag, text in zip(tags, texts[1:], strict=True):
        name, is_closing = name_of(tag)
        if is_closing:
            _close(stack, name)
        elif name and name not in _VOID_ELEMENTS:
            _close_implicitly(stack, name)
            stack.append(child_of(stack[-1], name, tag))
        if text and shows_text(stack[-1]):
            visible.append(text)
    return visible


def _close(stack: list[_Element], name: bytes) -> None:
    """Close the innermost open element of this name, and all that are inside it."""
    for depth in range(len(stack) - 1, 0, -1):
        if stack[depth].name == name:
            del stack[depth:]
            return


def _close_implicitly(stack: list[_Element], name: bytes) -> None:
    """Close the elements whose end tag HTML lets one leave out before one of this name."""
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
    return parent._replace(
        name=name,
        is_removed=parent.is_removed or is_removed,
        is_invisible=is_invisible,
        is_tiny=is_tiny,
    )


def _with_later_rules(element: _Element, style: Style) -> _Element:
    """Return the element with its colours, and the ways to hide that the third edition added."""

    def has(name: bytes, pattern: bytes) -> bool:
        return name in style and re.fullmatch(pattern, style[name]) is not None

    is_moved_away = has(b"position", rb"absolute|fixed|relative") and (
        has(b"left", _OFF_SCREEN) or has(b"top", _OFF_SCREEN)
    )
    is_unseen = is_moved_away or has(b"text-indent", _OFF_SCREEN) or has(b"opacity", _FAINT_OPACITY)
    colour = colours.colour_in(style.get(b"color", b"")) or element.colour
    background = colours.colour_in(style.get(b"background-color", b""))
    if has(b"background-image", rb"(?s).*(?:url|gradient)\(.*"):
        background = colours.PICTURE
    elif background is None or background == colours.TRANSPARENT:
        background = element.background
    return element._replace(
        is_removed=element.is_removed or is_unseen,
        is_tiny=element.is_tiny or has(b"font-size", _TINY_SIZE),
        colour=colour,
        background=background,
    )


def _style_of_attributes(name: bytes, attributes: dict[bytes, bytes]) -> Style:
    """Return the style that an element has by its name and by HTML's attributes for colours."""
    style = {}
    if name in _UNSHOWN_ELEMENTS:
        style[b"display"] = b"none"
    elif name == b"a" and b"href" in attributes:
        style[b"color"] = b"blue"
    elif name == b"font" and b"color" in attributes:
        style[b"color"] = attributes[b"color"]
    elif name == b"body" and b"text" in attributes:
        style[b"color"] = attributes[b"text"]
    if name in (b"body", b"table", b"tr", b"td", b"th"):
        if b"bgcolor" in attributes:
            style[b"background-color"] = attributes[b"bgcolor"]
        if attributes.get(b"background"):
            style[b"background-image"] = b"url()"
    return style


def _style_of(name: bytes, tag: bytes, rules: dict[bytes, Style], edition: int) -> Style:
    """Return the style that a tag gets from its attributes, the rules and its inline style."""
    attributes = {key: value.strip(b"\"'") for key, value in re.findall(_ATTRIBUTE, tag)}
    style = {}
    if b"hidden" in attributes:
        style[b"display"] = b"none"
    if name == b"font" and b"size" in attributes:
        style[b"font-size"] = b"medium"
    if edition > SECOND_EDITION:
        style |= _style_of_attributes(name, attributes)
        style |= rules.get(name, {})
    if rules:
        selectors = [b"." + each for each in attributes.get(b"class", b"").split()]
        selectors.append(b"#" + attributes.get(b"id", b""))
        for selector in selectors:
            style |= rules.get(selector, {})
            style |= rules.get(name + selector, {})
    if b"style" in attributes:
        style |= _declared_style(attributes[b"style"], edition)
    return style


def _declared_style(declarations: bytes, edition: int) -> Style:
    """Return those of the CSS declarations that can hide text."""
    declarations = re.sub(rb"&#0*58;|&#x0*3a;|&colon;", b":", _without_comments(declarations))
    style = {}
    for declaration in declarations.split(b";"):
        without_priority = declaration.partition(b"!")[0]
        name, _, value = without_priority.partition(b":")
        if value:
            style[name.strip()] = value.strip()
    properties = _PROPERTIES
    if edition > SECOND_EDITION:
        properties = _PROPERTIES + _LATER_PROPERTIES
        if b"background" in style:
            style.setdefault(b"background-color", style[b"background"])
            style.setdefault(b"background-image", style[b"background"])
    return {name: style[name] for name in properties if name in style}


def _without_comments(css: bytes) -> bytes:
    """Return the style sheet without its comments, and without HTML's comment marks."""
    return re.sub(rb"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", b"", css)


def _style_rules(style_sheet: bytes, edition: int) -> dict[bytes, Style]:
    """Return each selector's style, without the rules that hold only on some screens."""
    rules: dict[bytes, Style] = {}
    preludes = []  # What stands before each brace that is still open.
    for text, brace in re.findall(rb"([^{}]*+)([{}]|\Z)", _without_comments(style_sheet)):
        if brace == b"{":
            preludes.append(text)
        elif preludes:
            selectors = preludes.pop().split(b",")[:_MAX_SELECTORS]
            if not preludes or preludes[-1].split() in _UNCONDITIONAL_MEDIA:
                style = _declared_style(text[:_MAX_RULE_BYTES], edition)
                for selector in selectors:
                    rules.setdefault(selector.strip(), {}).update(style)
    return rules
