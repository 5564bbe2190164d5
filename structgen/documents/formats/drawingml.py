"""DrawingML, in which Office writes the text of shapes, and the tables and charts of slides."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from structgen.documents.formats.equations import omml_text
from structgen.documents.formats.markup import (
    Cell,
    Run,
    Script,
    Skipped,
    number_label,
    runs_text,
    set_off,
    spread,
)
from structgen.documents.formats.office_xml import attributes, tag
from structgen.documents.formats.parts import table_text
from structgen.documents.formats.symbols import symbol_text
from structgen.documents.formats.workbook.number_formats import shown_number

_NUMBER_STYLES = {
    **{"alphaLc": "lowerLetter", "alphaUc": "upperLetter"},
    **{"romanLc": "lowerRoman", "romanUc": "upperRoman"},
}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}
_PRIVATE_USE = re.compile("[\uf020-\uf0ff]+")


def shape_text(shape: Element, skipped: Skipped) -> str:
    """Return the paragraphs of a shape or a cell, with their bullets and automatic numbers."""
    lines = []
    counts: dict[int, tuple[dict[str, str], int]] = {}
    for paragraph in shape.iterfind("./*/{*}p"):
        if not (text := runs_text(_runs(paragraph), skipped).strip()):
            continue
        level = int(attributes(paragraph.find("{*}pPr")).get("lvl", 0))
        numbering = attributes(paragraph.find("{*}pPr/{*}buAutoNum"))
        scheme, count = counts.get(level, ({}, 0))
        count = count + 1 if scheme == numbering else int(numbering.get("startAt", 1))
        counts = {at: each for at, each in counts.items() if at < level} | {
            level: (numbering, count)
        }
        if numbering:
            text = f"{_label(numbering.get('type', ''), count)} {text}"
        elif paragraph.find("{*}pPr/{*}buChar") is not None:
            text = f"- {text}"
        lines.append(text)
    return "\n".join(lines)


def _label(scheme: str, count: int) -> str:
    pattern = next((each for end, each in _PUNCTUATION.items() if scheme.endswith(end)), "{}")
    return pattern.format(number_label(count, _NUMBER_STYLES.get(scheme[:7], "decimal")))


def _runs(paragraph: Element) -> Iterator[Run]:
    for child in paragraph:
        if tag(child) == "br":
            yield Run("\n")
        elif tag(child) == "m":
            yield Run(set_off("".join(map(omml_text, child))))
        elif tag(child) == "AlternateContent":
            yield from _runs(child[0])
        elif tag(child) in ("r", "fld"):
            yield _run(child)


def _run(run: Element) -> Run:
    style = attributes(run.find("{*}rPr"))
    latin, symbols = (
        attributes(run.find(f"{{*}}rPr/{{*}}{font}")).get("typeface", "")
        for font in ("latin", "sym")
    )
    text = symbol_text(run.findtext("{*}t", ""), latin)
    text = _PRIVATE_USE.sub(lambda codes: symbol_text(codes[0], symbols), text)
    rise = float(style.get("baseline", "0").rstrip("%"))
    script = Script.SUPER if rise > 0 else Script.SUB if rise < 0 else Script.NORMAL
    return Run(text, script, style.get("strike", "noStrike") != "noStrike")


def drawn_table_text(table: Element, skipped: Skipped) -> str:
    rows = (
        [
            Cell(
                shape_text(cell, skipped), int(cell.get("gridSpan", 1)), int(cell.get("rowSpan", 1))
            )
            for cell in row.iterfind("{*}tc")
            if not {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
        ]
        for row in table.iterfind("{*}tr")
    )
    return table_text(spread(rows))


def chart_text(chart: Element, skipped: Skipped) -> str:
    """Return a chart's titles, and its data as a table with a row for each series."""
    titles = [shape_text(title, skipped) for title in chart.iterfind(".//{*}title/{*}tx")]
    rows: list[list[str]] = []
    last_header = None
    for series in chart.iterfind(".//{*}ser"):
        parts = {tag(part): part for part in series}
        names, values = (
            next((_points(parts[name]) for name in names if name in parts), {})
            for names in (("cat", "xVal"), ("val", "yVal"))
        )
        indexes = sorted({*names, *values})
        if (header := [names.get(at, "") for at in indexes]) != last_header:
            rows.append(["", *header])
            last_header = header
        rows.append([series.findtext("{*}tx//{*}v", ""), *(values.get(at, "") for at in indexes)])
    return "\n".join(filter(None, [*titles, table_text(rows)]))


def _points(data: Element) -> dict[int, str]:
    code = data.findtext(".//{*}formatCode")
    points: dict[int, str] = {}
    for point in data.iterfind(".//{*}pt"):
        value = point.findtext("{*}v", "")
        points.setdefault(
            int(point.get("idx", 0)), value if code is None else shown_number(value, code)
        )
    return points
