import io
import zipfile

import docx
import pytest
from docx.shared import Inches

from tests.support.documents import needs_tesseract, picture, saved, word_document, zipped


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{''.join(runs)}</w:p>"


def math(name, **parts):
    inner = "".join(
        f"<m:{tag}><m:r><m:t>{text}</m:t></m:r></m:{tag}>" for tag, text in parts.items()
    )
    return f"<m:oMath><m:{name}>{inner}</m:{name}></m:oMath>"


def field(code, form="", result=""):
    def mark(step, inner=""):
        return f'<w:r><w:fldChar w:fldCharType="{step}">{inner}</w:fldChar></w:r>'

    begin = mark("begin", f"<w:ffData>{form}</w:ffData>")
    saved = result and mark("separate") + run(result)
    return f"{begin}<w:r><w:instrText>{code}</w:instrText></w:r>{saved}{mark('end')}"


STYLES = """
    <w:style w:styleId="Up"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>
    <w:style w:styleId="Gone"><w:rPr><w:strike/></w:rPr></w:style>
    <w:style w:styleId="Old"><w:basedOn w:val="Gone"/></w:style>
    <w:style w:styleId="Clause"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>"""
ENTRIES = '<w:listEntry w:val="Early"/><w:listEntry w:val="Night"/>'
SECOND = f'<w:ddList><w:result w:val="1"/>{ENTRIES}</w:ddList>'
EMPTY_CONTROL = (
    '<w:sdt><w:sdtPr><w:dropDownList w:lastValue="n"><w:listItem w:displayText="Night" '
    'w:value="n"/></w:dropDownList></w:sdtPr><w:sdtContent/></w:sdt>'
)


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (run("10") + run("5", '<w:vertAlign w:val="superscript"/>'), "10⁵"),
        (
            run("10") + run("-", '<w:rStyle w:val="Up"/>') + run("3", '<w:rStyle w:val="Up"/>'),
            "10⁻³",
        ),
        (run("10") + run("5", '<w:position w:val="8"/>'), "10⁵"),
        (run("CO") + run("2", '<w:vertAlign w:val="subscript"/>'), "CO₂"),
        (run("30", '<w:rStyle w:val="Gone"/><w:strike w:val="0"/>'), "30"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" No"), "[x] No"),
        ('<w:r><w:sym w:font="Wingdings 2" w:char="00A3"/></w:r>' + run(" Yes"), "[ ] Yes"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        (field("FORMDROPDOWN", SECOND), "Night"),
        (field("FORMDROPDOWN", SECOND, result="Night"), "Night"),
        (field("FORMDROPDOWN", f"<w:ddList>{ENTRIES}</w:ddList>"), "Early"),
        (EMPTY_CONTROL, "Night"),
        (field("FORMCHECKBOX", "<w:checkBox><w:checked/></w:checkBox>"), "[x]"),
        (field(r'SYMBOL 254 \f "Wingdings" \s 10'), "[x]"),
        (r'<w:fldSimple w:instr="SYMBOL 109 \f Symbol"/>' + run("g"), "μg"),
        (run("2") + field(r"EQ \f(1,4)"), "2 1/4"),
        (field("PAGE", result="7"), "7"),
        ('<w:r><w:pict><w:shape><w:textpath string="VOID"/></w:shape></w:pict></w:r>', "VOID"),
        (run("2") + math("f", num="1", den="4") + run(" cups"), "2 1/4 cups"),
        (math("f", num="a+b", den="2"), "(a+b)/2"),
        (math("sSup", e="10", sup="3"), "10³"),
        (math("rad", deg="3", e="27"), "³√(27)"),
        (math("d", e="x"), "(x)"),
    ],
)
def test_a_paragraph_reads_as_it_looks(read, runs, text):
    document = read("a.docx", word_document(paragraph(runs), styles=STYLES))
    assert (document.text, document.notes) == (text, ())


@pytest.mark.parametrize(
    "struck",
    [
        run("30", "<w:strike/>"),
        run("30 ", "<w:dstrike/>"),
        run("30", '<w:rStyle w:val="Old"/>'),
        "<w:del><w:r><w:delText>30</w:delText></w:r></w:del>",
    ],
)
def test_struck_out_text_is_left_out_with_a_note(read, struck):
    body = paragraph(run("Notice: "), struck, run("60 days"))
    document = read("a.docx", word_document(body, styles=STYLES))
    assert document.text == "Notice: 60 days"
    assert [note.message for note in document.notes] == ['Struck-out text was left out: "30".']


@pytest.mark.parametrize(
    ("content", "subject"),
    [
        (field("LISTNUM"), "An automatic number"),
        (field(r"EQ \r(3,x)"), "An equation"),
        ('<w:shape style="width:400pt;height:5in"><w:imagedata/></w:shape>', "A picture"),
    ],
)
def test_what_cannot_be_written_as_text_is_named(read, content, subject):
    [note] = read("a.docx", word_document(paragraph(run("See"), content))).notes
    assert note.message.startswith(f"{subject} was left out")


def level(depth, form, pattern):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
    )


NUMBERING = f"""
    <w:abstractNum w:abstractNumId="0">{level(0, "decimal", "%1.")}{level(1, "decimal", "%1.%2")}
      {level(2, "lowerRoman", "(%3)")}{level(3, "bullet", "o")}</w:abstractNum>
    <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
    <w:num w:numId="2"><w:abstractNumId w:val="0"/>
      <w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>"""


def test_automatic_numbers_are_counted_as_word_counts_them(read):
    def item(depth, number=1):
        listing = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>'
        return paragraph(run("x"), look=listing)

    styled = paragraph(run("x"), look='<w:pStyle w:val="Clause"/>')
    body = "".join([*map(item, (0, 1, 2, 2, 3, 1)), styled, item(1), item(0, 2), item(0, 2)])
    text = read("a.docx", word_document(body, styles=STYLES, numbering=NUMBERING)).text
    assert text.split()[::2] == ["1.", "1.1", "(i)", "(ii)", "-", "1.2", "2.", "2.1", "7.", "8."]


def test_a_footnote_has_the_number_of_its_reference(read):
    body = paragraph(run("EUR 840"), '<w:r><w:footnoteReference w:id="5"/></w:r>')
    note = paragraph("<w:r><w:footnoteRef/></w:r>", run(" Before tax."))
    data = word_document(body, footnotes=f'<w:footnote w:id="5">{note}</w:footnote>')
    assert read("a.docx", data).text == "EUR 840¹\n\n¹ Before tax."


def test_merged_cells_keep_each_value_under_its_heading(read):
    document = docx.Document()
    table = document.add_table(4, 3)
    table.cell(1, 0).merge(table.cell(2, 0))
    table.cell(3, 0).merge(table.cell(3, 1))
    rows = [["Depot", "Sent", "Lost"], ["Leeds", "40", "2"], ["", "55", "9"], ["Total", "", "11"]]
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            if text:
                table.cell(y, x).text = text
    document.save(file := io.BytesIO())
    assert read("a.docx", file.getvalue()).text == (
        "Depot | Sent | Lost\nLeeds | 40 | 2\nLeeds | 55 | 9\nTotal | | 11"
    )


def test_a_row_that_starts_further_in_keeps_its_columns(read):
    def row(*texts, look=""):
        cells = "".join(f"<w:tc>{paragraph(run(text))}</w:tc>" for text in texts)
        return f"<w:tr><w:trPr>{look}</w:trPr>{cells}</w:tr>"

    rows = row("a", "b", "c") + row("55", "9", look='<w:gridBefore w:val="1"/>')
    assert read("a.docx", word_document(f"<w:tbl>{rows}</w:tbl>")).text == "a | b | c\n| 55 | 9"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chunk.html", "<p>The boiler failed.</p>"),
        ("chunk.dat", "<p>The boiler failed.</p>"),
        ("chunk.txt", "The boiler failed."),
        ("chunk.mht", "MIME-Version: 1.0\nContent-Type: text/html\n\n<p>The boiler failed.</p>"),
        ("chunk.docx", word_document(paragraph(run("The boiler failed.")))),
    ],
    ids=lambda value: value if "chunk" in str(value)[:5] else "",
)
def test_an_included_file_is_read_in_its_place(read, name, content):
    body = f'{paragraph(run("Before"))}<w:altChunk w:id="r1"/>{paragraph(run("After"))}'
    parts = {
        "word/document.xml": zipfile.ZipFile(io.BytesIO(word_document(body))).read(
            "word/document.xml"
        ),
        "word/_rels/document.xml.rels": f'<R><Relationship Id="r1" Target="/word/{name}"/></R>',
        f"word/{name}": content,
    }
    assert read("a.docx", zipped(parts)).text == "Before\nThe boiler failed.\nAfter"


@needs_tesseract
def test_a_pasted_scan_is_read_and_a_smaller_picture_is_named(read):
    document = docx.Document()
    for inches in (6, 3):
        scan = saved(picture("Monthly rent 1340.00", size=(800, 800)), "PNG")
        document.add_picture(io.BytesIO(scan), Inches(inches))
    document.save(file := io.BytesIO())
    result = read("a.docx", file.getvalue())
    assert result.text == "Monthly rent 1340.00"
    assert [note.message for note in result.notes] == ["A picture was left out."]


def test_white_text_is_hidden_unless_something_lies_behind_it(read):
    white = '<w:color w:val="FFFFFF"/>'
    body = paragraph(run("Due "), run("980", white), run("415", f'{white}<w:shd w:fill="000080"/>'))
    document = read("a.docx", word_document(body))
    assert document.text == "Due 415"
    assert [note.message for note in document.notes] == ['Hidden text was left out: "980".']
