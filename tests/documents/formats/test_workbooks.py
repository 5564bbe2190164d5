import io
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
import xlwt

from structgen.documents.formats.workbook.number_formats import shown_number
from tests.support.documents import workbook, zipped

SAVED = Path(__file__).with_name("saved")
"""One ledger, written by XlsxWriter and saved again by LibreOffice in the other formats."""

LEDGER = """\
Region | Item | Amount
North | Discount | 15%
North | Postcode | 01907
Revenue | | 4.2M
Refund | | (1,234.50)
Due | | 2026-03-04
Opens | | 2026-03-04 09:30
Count | | 4 x 10⁵
Terms | | 60 days
Old price
Paid | | ✓
Sum | | 42"""


def ods(rows, styles=""):
    names = ("office", "table", "text", "style", "number")
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in names)
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}"
        '</office:automatic-styles><office:body><office:spreadsheet><table:table table:name="A">'
        f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "content.xml": content})


def excel_xml(rows, styles=""):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return (
        f'<?xml version="1.0"?>\n<Workbook xmlns="{space}" xmlns:ss="{space}"><Styles>{styles}'
        f'</Styles><Worksheet ss:Name="A"><Table>{rows}</Table></Worksheet></Workbook>'
    )


def saved_by(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", ["ledger.xlsx", "ledger.xls", "ledger.ods"])
def test_every_format_shows_what_the_spreadsheet_shows(read, name):
    document = read(name, (SAVED / name).read_bytes())
    assert document.text == LEDGER
    assert {note.message for note in document.notes} == {
        'A hidden column was left out: "Cost", "3".',
        'A hidden row was left out: "Draft".',
        'A hidden sheet was left out: "Old".',
        'A comment was left out: "Ask Ines".',
        'Struck-out text was left out: "30", "12".',
    }


@pytest.mark.parametrize("name", ["ledger.xlsx", "ledger.xls", "ledger.ods"])
def test_rows_keep_what_is_hidden_and_the_number_behind_a_format(rows, name):
    documents = {
        d.source.partition("#")[2]: d for d in rows(name, (SAVED / name).read_bytes(), "Region")
    }
    assert documents["2"].input == {
        "Region": "North",
        "Item": "Discount",
        "Cost": "3",
        "Amount": "15%",
    }
    assert documents["3"].text == "North"
    assert documents["4"].input["Amount"].value == 4_200_000
    assert documents["10"].notes[0].message == 'Struck-out text was left out: "12".'
    assert documents["11"].text == "Draft"


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (4_250_000, '$0.0,,"M"', "$4.3M"),
        (1_234_567, "#,##0,", "1,235"),
        (1_234_567, '#,##0.0," k"', "1,234.6 k"),
        (4812.75, "# ##0.00", "4 812.75"),
        (812.75, r"#\ ###\ ##0.00\ [$€-40C]", "812.75 €"),
        (-1_234_567.5, "#'###'##0.00", "-1'234'567.50"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
        (2_500_000, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "2.5M"),
        (2500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "2.5K"),
        (-25, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "-25"),
        (-5, '0.00 "DR";0.00 "CR"', "5.00 CR"),
        (-5, "0.00;[Red]0.00", "-5.00"),
        (-0.001, "0.00", "0.00"),
        (0, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)', "$-"),
        (1, '"Yes";;"No"', "Yes"),
        (7, ";;;", ""),
        (4812.75, "#.##0,00", "4812.75000"),
        (12345, '0!.0,"万"', "1.2万"),
        (7, '0 "a;b"', "7 a;b"),
        (12.5, 'General "kg"', "12.5 kg"),
        (12.5, r"0.0\ \m", "12.5 m"),
        (12, '"Rs." 0', "Rs. 12"),
        (0.5, "#.##", "0.5"),
        (1.5, "# ?/?", "1 1/2"),
        (0.3, "# ?/8", "2/8"),
        (2.25, "?/?", "9/4"),
        (0.00012, "0.0E+00", "1.2E-04"),
        (99_999, "0.00E+00", "1.00E+05"),
        (12_345, "##0.0E+0", "12.3E+3"),
        (12, "@", "12"),
        (46085, "mmm yyyy", "2026-03"),
        (46085, "dddd", "Wednesday"),
        (46085, "[$-F800]dddd, mmmm dd, yyyy", "2026-03-04"),
        (46085.75, "h:mm AM/PM", "18:00"),
        (0.001, "mm:ss.0", "0:01:26"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (1e12, "yyyy-mm-dd", "1000000000000"),
    ],
)
def test_a_number_format_is_followed(value, code, shown):
    assert shown_number(value, code) == shown


def uncalculated_xlsx():
    book = openpyxl.Workbook()
    book.active.title = "A"
    book.active.append(["Total", "=1+1"])
    return saved_by(book)


def uncalculated_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("A")
    sheet.write(0, 0, "Total")
    sheet.write(0, 1, xlwt.Formula("1+1"))
    return saved_by(book)


@pytest.mark.parametrize(
    "content",
    [
        uncalculated_xlsx(),
        workbook(A=[["Total", "=1+1"]]),  # XlsxWriter saves 0 as the result.
        uncalculated_xls(),
        ods(
            "<table:table-row><table:table-cell><text:p>Total</text:p></table:table-cell>"
            '<table:table-cell table:formula="of:=1+1"/></table:table-row>'
        ),
        excel_xml(
            '<Row><Cell><Data ss:Type="String">Total</Data></Cell><Cell ss:Formula="=1+1"/></Row>'
        ),
    ],
    ids=["openpyxl", "xlsxwriter", "xls", "ods", "xml"],
)
def test_a_formula_with_no_saved_value_gets_a_note(read, content):
    document = read("a.xls", content)
    assert document.text == "Total"
    assert "no saved value" in document.notes[0].message and "A!B1" in document.notes[0].message


def test_an_ods_cell_with_no_text_follows_its_number_style(read):
    styles = (
        '<number:number-style style:name="N"><number:number number:decimal-places="2" '
        'number:grouping="true"/><number:text> kg</number:text></number:number-style>'
        '<style:style style:name="c" style:family="table-cell" style:data-style-name="N"/>'
    )
    cells = (
        '<table:table-cell table:style-name="c" office:value="1250"/>'
        '<table:table-cell office:value-type="percentage" office:value="0.15"/>'
        '<table:table-cell office:value="12" table:number-columns-repeated="2"/>'
    )
    empty = '<table:table-row table:number-rows-repeated="1000000"/>'
    content = ods(f"<table:table-row>{cells}</table:table-row>{empty}", styles)
    assert read("a.ods", content).text == "1,250.00 kg | 15% | 12 | 12"


def test_excels_xml_keeps_columns_formats_and_markup(read, reader):
    styles = (
        '<Style ss:ID="p"><NumberFormat ss:Format="Percent"/></Style>'
        '<Style ss:ID="d"><NumberFormat ss:Format="Short Date"/></Style>'
    )
    content = excel_xml(
        '<Row><Cell ss:MergeAcross="1"><Data ss:Type="String">Größe</Data></Cell>'
        '<Cell><Data ss:Type="String">Rate</Data></Cell></Row>'
        '<Row ss:Index="4"><Cell ss:MergeDown="1"><ss:Data ss:Type="String" xmlns="urn:html">'
        "<S>9</S>10<Sup>5</Sup></ss:Data></Cell>"
        '<Cell ss:Index="3" ss:StyleID="p"><Data ss:Type="Number">0.155</Data></Cell></Row>'
        '<Row><Cell ss:Index="2" ss:StyleID="d">'
        '<Data ss:Type="DateTime">2026-03-04T00:00:00.000</Data></Cell></Row>',
        styles,
    )
    for encoding in ("utf-8", "utf-16"):
        text = read("a.xml", content.encode(encoding)).text
        assert text == "Größe | | Rate\n10⁵ | | 15.50%\n10⁵ | 2026-03-04"
    first = next(reader.rows_of(io.BytesIO(content.encode()), "a", ["Rate"]))
    assert (first.source, first.text) == ("a#4", "15.50%")


def test_text_boxes_are_read_and_dates_may_count_from_1904(read):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 44623, book.add_format({"num_format": 14}))
        sheet.insert_textbox("C3", "Prices exclude VAT")
    assert read("a.xlsx", file.getvalue()).text == "2026-03-04\nPrices exclude VAT"


def test_check_boxes_and_inline_strings_are_read_under_any_namespace_prefix(read):
    def links(kind, target):
        return f'<Links><Relationship Id="1" Type="x/{kind}" Target="{target}"/></Links>'

    box = (
        '<v:shape><v:textbox><font>{}<br></font></v:textbox><x:ClientData ObjectType="Checkbox">{}'
    )
    parts = {
        "xl/workbook.xml": '<x:workbook xmlns:x="urn:x" xmlns:r="urn:r"><x:sheets>'
        '<x:sheet name="A" r:id="1"/></x:sheets></x:workbook>',
        "xl/_rels/workbook.xml.rels": links("worksheet", "/xl/s.xml"),
        "xl/s.xml": '<x:worksheet xmlns:x="urn:x"><x:sheetData><x:row><x:c t="inlineStr"><x:is>'
        '<x:t>Due</x:t></x:is></x:c><x:c t="d"><x:v>2026-03-04T00:00:00</x:v></x:c></x:row>'
        "</x:sheetData></x:worksheet>",
        "xl/_rels/s.xml.rels": links("vmlDrawing", "v.vml"),
        "xl/v.vml": box.format("Paid", "<x:Checked>1</x:Checked></v:shape>")
        + box.format("Late", "</v:shape>"),
    }
    assert read("a.xlsx", zipped(parts)).text == "Due | 2026-03-04\n[x] Paid\n[ ] Late"


def test_a_number_that_its_format_hides_is_named_in_a_note(read):
    document = read("a.xlsx", workbook(A=[["Cost", (7, ";;;")]]))
    assert [note.message for note in document.notes] == ['Hidden text was left out: "7".']
