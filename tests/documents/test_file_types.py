import io
import json
from datetime import date, datetime, time

import docx
import pytest

from structgen.documents.reader import DocumentReader
from tests.support.documents import mail, pdf, placed, word_document, workbook, zipped

SENTENCE = "Jürgen Müller owes 15 €"
BINARY_KINDS = {
    "pdf": pdf(placed(SENTENCE)),
    "docx": word_document(f"<w:p><w:r><w:t>{SENTENCE}</w:t></w:r></w:p>"),
    "xlsx": workbook(Sheet=[[SENTENCE]]),
}
TEXT_KINDS = {
    "txt": f"Dear Bo,\n{SENTENCE}\n",
    "md": f"# Debts\n- {SENTENCE}\n",
    "json": f'{{\n"note": "{SENTENCE}"\n}}\n',
    "csv": f"id,note\n1,{SENTENCE}\n",
    "html": f"<!DOCTYPE html>\n<meta charset=utf-8><p>{SENTENCE}</p>\n",
    "eml": f"From: zoe@example.com\nMIME-Version: 1.0\n\n{SENTENCE}\n",
}


@pytest.mark.parametrize("name", ["a.{}", "A.{upper}", "no-suffix", "a.txt", "a.pdf", "a.xls"])
@pytest.mark.parametrize("kind", [*BINARY_KINDS, "html", "eml"])
def test_content_decides_the_kind_whatever_the_name(read, kind, name):
    document = read(name.format(kind, upper=kind.upper()), (BINARY_KINDS | TEXT_KINDS)[kind])
    assert document.text.removeprefix("From: zoe@example.com\n\n") == SENTENCE


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("kind", TEXT_KINDS)
def test_each_saved_form_gives_the_same_text(read, kind, encoding, newline):
    clean = read(f"a.{kind}", TEXT_KINDS[kind]).text
    assert SENTENCE in clean
    assert read(f"b.{kind}", TEXT_KINDS[kind].replace("\n", newline).encode(encoding)).text == clean


@pytest.mark.parametrize(
    "text",
    [
        "A file that starts with %PDF-1.4 is a PDF.",
        "<b>Bold</b> is how HTML says it.",
        "From: Zoë\nSubject: pasted\nAmount: 15\n\nHello",
        "PK is short for primary key. BM is not.",
    ],
)
def test_text_that_only_resembles_another_kind_stays_as_it_is(read, text):
    assert read("note.txt", text).text == text


def test_plain_text_starts_no_process(monkeypatch):
    monkeypatch.delattr("subprocess.Popen")
    assert DocumentReader().read_bytes(b"hello\n", "stdin")[0].text == "hello"


def test_json_escapes_are_shown_as_their_characters(read):
    text = json.dumps({"name": "Zoë 😀", "path": "c:\\u00e9", "quote": '"'})
    assert read("a.json", text).text == r'{"name": "Zoë 😀", "path": "c:\\u00e9", "quote": "\""}'


@pytest.mark.parametrize(
    "table", ['a,b\n"1,5",x\n', "a;b\n1,5;x\n", "sep=;\na;b\n1,5;x\n", "a\tb\n\n1,5\tx\n"]
)
def test_a_whole_table_looks_the_same_with_any_separator(read, table):
    assert read("a.csv", table).text == "a | b\n1,5 | x"


def test_a_page_reads_as_a_browser_shows_it(read):
    page = """<html><head><title>Order</title><style>p {color: red}</style></head><body>
        <script>track()</script><!-- old price --><div style="display: none">preview</div>
        <h1>Fish &amp; <b>Chi</b>ps</h1><div>one<br>two</div><ol start=3><li>cod<li><p>hake</ol>
        <table> <tr> <th>Item</th> <th>Note</th> <th>Price</th> </tr>
        <tr><td><p>Cod</p></td><td></td><td>9.50</td></tr></table>
        <pre>a  b\n c</pre><input value="Zoë"><input type=checkbox checked>paid</body></html>"""
    assert read("a.html", page).text == (
        "Order\n\nFish & Chips\n\none\ntwo\n3. cod\n4. hake\n\n"
        "Item | Note | Price\nCod | | 9.50\n\na  b\n c\n\nZoë [x] paid"
    )


def test_a_table_used_for_layout_keeps_its_paragraphs(read):
    page = "<table><tr><td><p>One</p><table><tr><td>a<td>b</table><td>Side</table>"
    assert read("a.html", page).text == "One\n\na | b\n\nSide"


def test_a_page_of_unclosed_tags_is_read(read):
    assert read("a.html", "<html>" + "<span>" * 3000 + "deep").text == "deep"


def test_a_word_document_has_its_table_in_place_between_header_and_footer(read):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    document.sections[0].footer.paragraphs[0].text = "VAT 123"
    document.add_paragraph("Before")
    cells = [cell for row in document.add_table(2, 2).rows for cell in row.cells]
    for cell, text in zip(cells, ["Item", "Price", "Cod\nfillet", "9.50"], strict=True):
        cell.text = text
    document.add_paragraph("After\tall")
    document.save(file := io.BytesIO())
    assert read("a.docx", file.getvalue()).text == (
        "Acme Ltd\n\nBefore\n\nItem | Price\nCod fillet | 9.50\n\nAfter\tall\n\nVAT 123"
    )


def test_tracked_changes_are_accepted_and_a_text_box_is_read_once(read):
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    body = f"""
        <w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:delText>10</w:delText></w:r></w:del>
          <w:ins><w:r><w:t>20</w:t></w:r></w:ins><w:r><w:instrText>PAGE</w:instrText></w:r>
          <w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>
          <w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>
          </mc:AlternateContent></w:r></w:p>
        <w:sdt><w:sdtContent><w:p><w:r><w:t>Filled in</w:t></w:r></w:p></w:sdtContent></w:sdt>"""
    assert read("a.docx", word_document(body)).text == "Pay 20\nBoxed\nFilled in"


def test_a_workbook_gives_its_visible_sheets_by_name(read):
    book = workbook(Sales=[["a", 1], [], ["b", 2]], Old=[["x"]], Notes=[["ok"]], hidden=["Old"])
    assert read("a.xlsx", book).text == "Sheet: Sales\na | 1\nb | 2\n\f\nSheet: Notes\nok"


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        (12, "12"),
        (0.1 + 0.2, "0.3"),
        (4006381333931, "4006381333931"),
        (1e-7, "0.0000001"),
        (True, "TRUE"),
        ((1234.5, "0.00"), "1234.50"),
        ((2.675, "0.00"), "2.68"),
        ((1.5, "0.0#"), "1.5"),
        ((-1234.5, '"$"#,##0.00'), "-$1,234.50"),
        ((-1234.5, "#,##0.00_);[Red](#,##0.00)"), "(1,234.50)"),
        ((9.5, "#,##0.00\\ [$€-407]"), "9.50 €"),
        ((0.155, "0.0%"), "15.5%"),
        ((2134, "00000"), "02134"),
        ((5550199, "000-0000"), "555-0199"),
        ((1500, "0.00E+00"), "1.50E+03"),
        ((date(2026, 3, 4), "dd/mm/yy"), "2026-03-04"),
        ((datetime(2026, 3, 4, 9, 30), "m/d/yy h:mm"), "2026-03-04 09:30"),
        ((time(9, 30, 15), "hh:mm:ss"), "09:30:15"),
        ((1.5, "[h]:mm"), "36:00:00"),
        ("one\r\ntwo", "one two"),
    ],
)
def test_a_cell_reads_as_the_spreadsheet_shows_it(read, cell, shown):
    assert read("a.xlsx", workbook(Sheet=[[cell]])).text == shown


def test_a_mail_has_its_headers_decoded(read):
    assert read("a.eml", bytes(mail("Café at 9.", subject="Réunion"))).text == (
        "From: Zoë <zoe@example.com>\nTo: bo@example.com\nSubject: Réunion\n\nCafé at 9."
    )


def test_each_attachment_is_a_document_even_in_a_forwarded_mail(reader):
    inner = mail("Original", attachments=[("Büro.pdf", BINARY_KINDS["pdf"])])
    files = [("a.txt", b"one"), ("a.txt", b"two"), ("../x.bin", bytes(range(256))), inner]
    documents = reader.read_bytes(bytes(mail("See these", attachments=files)), "m.eml")
    assert [(d.source, d.text.split("\n")[-1], bool(d.failure)) for d in documents] == [
        ("m.eml", "See these", False),
        ("m.eml!a.txt", "one", False),
        ("m.eml!a.txt (2)", "two", False),
        ("m.eml!x.bin", "", True),
        ("m.eml!message.eml", "Original", False),
        ("m.eml!message.eml!Büro.pdf", SENTENCE, False),
    ]


@pytest.mark.parametrize(
    ("plain", "expected"),
    [("The parcel left us on *Monday*.", "*Monday*."), ("See HTML", "Monday.")],
)
def test_one_alternative_is_read_and_a_logo_is_no_attachment(reader, plain, expected):
    message = mail(plain)
    message.add_alternative("<p>The parcel left us on <b>Monday</b>.<img src=cid:logo>", "html")
    message.get_payload()[1].add_related(b"GIF89a", "image", "gif", cid="<logo>")
    [document] = reader.read_bytes(bytes(message), "m.eml")
    assert document.text.endswith(
        f"example.com\nSubject: Invoice\n\nThe parcel left us on {expected}"
    )


def test_a_mail_that_breaks_the_rules_is_still_read(read):
    raw = "From: Jürgen <@@>\nDate: soon\nContent-Type: text/plain; charset=x-odd\n\nGrüße"
    assert read("a.eml", raw.encode("cp1252")).text == "From: Jürgen <@@>\nDate: soon\n\nGrüße"


def test_a_file_that_a_script_wrote_without_its_usual_marks_is_still_known(read):
    body = "<office:body><office:text><office:p>Deposit</office:p></office:text></office:body>"
    content = f'<office:document-content xmlns:office="o">{body}</office:document-content>'
    assert read("a.odt", zipped({"content.xml": content})).text == "Deposit"
    row = "<Row><Cell><Data>a</Data></Cell><Cell><Data>3</Data></Cell></Row>"
    book = f"<Workbook><Worksheet><Table>{row}</Table></Worksheet></Workbook>"
    assert read("a.xls", book).text == "a | 3"
