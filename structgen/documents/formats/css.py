"""The few CSS properties that change what a web page says, from its style sheets and attributes."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_PROPERTIES = {
    *("display", "visibility", "opacity", "font-size", "font-family", "vertical-align"),
    *("text-decoration", "text-decoration-line", "list-style", "list-style-type"),
    *("position", "top", "bottom", "left", "float", "width", "max-height", "overflow"),
    *("color", "background", "background-color", "background-image", "text-shadow"),
}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_TOKEN = re.compile(r"([^{}]*+)([{}])")
_MOST_SELECTORS = 2000


class Cascade:
    """The declarations that apply to each element. Rules for some media or states are left out.

    `is_whole` says that the page has no other style sheet, and no script that could add one.
    """

    def __init__(self, tree: LexborHTMLParser) -> None:
        sheets = (s for s in tree.css("style") if "print" not in (s.attributes.get("media") or ""))
        rules = [rule for sheet in sheets for rule in _rules(sheet.text())][:_MOST_SELECTORS]
        self.is_whole = tree.css_first('link[rel*="stylesheet" i], script') is None
        self._matched: dict[int, dict[str, str]] = defaultdict(dict)
        for selector, declarations in sorted(rules, key=lambda rule: _specificity(rule[0])):
            try:
                nodes = tree.css(selector)
            except SelectolaxError:  # A browser also ignores a selector that it does not know.
                continue
            for node in nodes:
                _apply(self._matched[node.mem_id], declarations)

    def of(self, node: LexborNode) -> dict[str, str]:
        """Return the properties that are set on an element itself, in lower case."""
        style = dict(self._matched.get(node.mem_id, ()))
        _apply(style, _declarations(node.attributes.get("style") or ""))
        return {name: value.partition("!")[0].strip() for name, value in style.items()}


def _rules(sheet: str) -> list[tuple[str, dict[str, str]]]:
    rules, opened = [], []
    for text, brace in _TOKEN.findall(_COMMENT.sub("", sheet) + "}"):
        if brace == "{":
            opened.append(text.rpartition(";")[2].strip())
        elif opened:
            selectors = opened.pop()
            is_general = all(re.fullmatch(r"@media\s+(all|(only\s+)?screen)", at) for at in opened)
            if is_general and not selectors.startswith("@") and (found := _declarations(text)):
                plain = (
                    each for each in selectors.split(",") if not re.search("::|:(be|af)", each)
                )
                rules += [(selector.strip(), found) for selector in plain if selector.strip()]
    return rules


def _declarations(text: str) -> dict[str, str]:
    pairs = (each.partition(":") for each in text.lower().split(";"))
    return {name.strip(): value for name, _, value in pairs if name.strip() in _PROPERTIES}


def _apply(style: dict[str, str], declarations: dict[str, str]) -> None:
    for name, value in declarations.items():
        if "!" in value or "!" not in style.get(name, ""):
            style[name] = value


def _specificity(selector: str) -> tuple[int, int, int]:
    classes = sum(map(selector.count, ".[:"))
    return selector.count("#"), classes, len(re.findall(r"(?:^|[\s>+~])[a-zA-Z]", selector))
