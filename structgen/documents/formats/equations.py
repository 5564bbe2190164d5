"""Equations on one line, as people type them: (a+b)/2, x², √(n). From Office Math and MathML."""

import re
from xml.etree.ElementTree import Element

from structgen.documents.formats.markup import Script, scripted, set_off, settled
from structgen.documents.formats.office_xml import tag

_SIMPLE = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]?|\([^()]*\)")
_INVISIBLE_OPERATORS = re.compile("[\u2061-\u2064]")


def omml_text(element: Element) -> str:
    """Return the text of an `oMath` or `oMathPara` element of Word or PowerPoint."""
    return _finished(_omml(element))


def mathml_text(element: Element) -> str:
    """Return the text of a `math` element of a web page or an OpenDocument formula."""
    return _finished(_INVISIBLE_OPERATORS.sub("", _mathml(element)))


def _omml(element: Element) -> str:
    name = tag(element)
    if name == "t":
        return element.text or ""
    if name == "del" or name.endswith("Pr"):
        return ""
    children = [(tag(child), _omml(child)) for child in element]
    part = dict(children).get
    base, limits = part("e", ""), _scripts(part("sub", ""), part("sup", ""))
    if name == "f":
        return fraction(part("num", ""), part("den", ""))
    if name == "d":
        inside = _setting(element, "sepChr", "|").join(t for kind, t in children if kind == "e")
        return _setting(element, "begChr", "(") + inside + _setting(element, "endChr", ")")
    written = {
        **dict.fromkeys(("sSup", "sSub", "sSubSup"), base + limits),
        "sPre": limits + base,
        "rad": _root(base, part("deg", "")),
        "nary": f"{_setting(element, 'chr', '∫')}{limits} {base}",
        "func": f"{part('fName', '')} {base}",
        "limLow": base + _scripts(part("lim", ""), ""),
        "limUpp": base + _scripts("", part("lim", "")),
        "acc": base + _setting(element, "chr", "\u0302"),
    }
    joint = {"m": "; ", "eqArr": "; ", "mr": ", ", "oMathPara": "\n"}.get(name, "")
    return written.get(name, joint.join(text for _, text in children if text))


def _setting(element: Element, name: str, default: str) -> str:
    found = element.find(f"{{*}}{tag(element)}Pr/{{*}}{name}")
    return default if found is None else next(iter(found.attrib.values()), default)


def _mathml(element: Element) -> str:
    name = tag(element)
    if name.startswith("annotation") or name == "mphantom":
        return ""
    parts = [_mathml(child) for child in element]
    first, second, third, *_ = *parts, "", "", ""
    written = {
        "mfrac": fraction(first, second),
        **dict.fromkeys(("msup", "mover"), first + _scripts("", second)),
        **dict.fromkeys(("msub", "munder"), first + _scripts(second, "")),
        **dict.fromkeys(("msubsup", "munderover"), first + _scripts(second, third)),
        "msqrt": _root("".join(parts), ""),
        "mroot": _root(first, second),
        "mfenced": element.get("open", "(") + ",".join(parts) + element.get("close", ")"),
        "mspace": " ",
    }
    joint = {"mtable": "; ", "mtr": ", "}.get(name, "")
    own = element.text or ""
    return written.get(name, (own if name == "mtext" else own.strip()) + joint.join(parts))


def fraction(above: str, below: str) -> str:
    """Write a stacked fraction on one line, with brackets round a part that needs them."""
    return set_off(f"{_grouped(above)}/{_grouped(below)}")


def _root(radicand: str, degree: str) -> str:
    return f"{scripted(degree, Script.SUPER)}√({_finished(radicand)})"


def _scripts(lower: str, upper: str) -> str:
    upper = _finished(upper)
    # In an equation a raised letter is an exponent, never an ordinal's ending.
    raised = f"^({upper})" if upper.isalpha() and upper != "n" else scripted(upper, Script.SUPER)
    return scripted(_finished(lower), Script.SUB) + raised


def _grouped(text: str) -> str:
    text = _finished(text)
    return text if _SIMPLE.fullmatch(text) else f"({text})"


def _finished(text: str) -> str:
    return settled(text).strip()
