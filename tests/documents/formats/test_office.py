"""RTF, OpenDocument and PowerPoint. LibreOffice and python-pptx saved the files in `saved`."""

from pathlib import Path

import pytest

from tests.support.documents import zipped

SAVED = Path(__file__).with_name("saved")

LETTER = """\
Each heir receives 1/4
1. Payment
1.1 Invoices are monthly.
1.2 Late fees bear interest.
(a) At 2%.
Between
2. Notice
- By post

Region | Debit | Credit
North | 55
North | | 9
Total | | 64

Boxed words
End

¹ From delivery.

VAT 123"""


@pytest.mark.parametrize("name", ["letter.odt", "letter.rtf"])
def test_a_letter_reads_as_its_page_shows_it(read, name):
    document = read(name, (SAVED / name).read_bytes())
    assert document.text.startswith(
        "Orme Ltd\n\nDeposit: 500 €, Привет, 東京 😀\nCount: 4 x 10⁵ in H₂O\n"
        "Pay in 60 days¹.\nSmoker: [x] Yes [ ] No\n"
    )
    assert document.text.endswith(f"Shift: Night\n{LETTER}")
    assert {note.message for note in document.notes} == {
        'Struck-out text was left out: "30".',
        'Hidden text was left out: "or never".',
        'A comment was left out: "Too long?".',
    }


def test_a_ticked_box_in_an_odt_is_shown(read):
    assert "Insured: [x]" in read("a", (SAVED / "letter.odt").read_bytes()).text


def form_field(kind, settings):
    return rf"{{\field{{\*\fldinst {kind} {{\*\formfield{{{settings}}}}}}}{{\fldrslt}}}}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (r"\ansicpg1251 \'c4\'e0", "Да"),
        (r"{\fonttbl{\f1\fcharset128 Mincho;}}\f1 \'93\'8c\'8b\'9e\'83\\", "東京ソ"),
        (r"{\fonttbl{\f1\fcharset2 Symbol;}}5 {\f1 m}g", "5 μg"),
        (r"\uc2 \u26481\'93\'8c!\uc0\u-10179\u-8704 x", "東!😀x"),
        (r"a\~b\_c \{d\}\line e\tab f", "a\xa0b-c {d}\ne\tf"),
        (r"\strike 30\strike0 60 m\up6 2\up0  in all", "60 m² in all"),
        (r'{\field{\*\fldinst HYPERLINK "http://x"}{\fldrslt our site}}', "our site"),
        (r'{\field{\*\fldinst SYMBOL 254 \\f "Wingdings" \\s 10}{\fldrslt}} Yes', "[x] Yes"),
        (form_field("FORMCHECKBOX", r"\ffres1\ffdefres0"), "[x]"),
        (form_field("FORMCHECKBOX", r"\ffres25\ffdefres0"), "[ ]"),
        (form_field("FORMDROPDOWN", r"\ffres1{\*\ffl Early}{\*\ffl Night}"), "Night"),
        (r"{\pntext 3.\tab}{\*\pn{\pntxta .}}Third", "3. Third"),
        (r"a{\pict\bin3 }}{}b{\*\unknown c}", "ab"),
        (
            r"\trowd\clmgf\cellx1\clmrg\cellx99\cellx200\intbl a\cell\cell b\cell\row"
            r"\trowd\cellx1\cellx99\cellx200\intbl c\cell d\cell e\cell\row\pard f",
            "a | | b\nc | d | e\n\nf",
        ),
    ],
)
def test_rtf_as_other_programs_write_it(read, body, expected):
    assert read("a.doc", rf"{{\rtf1\ansi {body}}}").text == expected


def test_slides_are_read_from_the_top_down(read):
    document = read("a.pptx", (SAVED / "slides.pptx").read_bytes())
    first, hidden, third = (page.strip() for page in document.text.split("\f"))
    assert first == "Results\n4 x 10⁵ in 60 days\na) Plan\nb) Build\n\nSpeaker notes: Smile."
    assert hidden == ""
    assert third == (
        "Total\t64\nRegion | Debit | Credit\nNorth | 55\nNorth | | 9\n| Q1 | Q2\nShare | 20% | 35%"
    )
    assert [note.message for note in document.notes] == [
        'Struck-out text was left out: "30".',
        'A hidden slide was left out: "Backup".',
        'Text beside the slide was left out: "Scrap".',
    ]


def test_opendocument_slides_are_read(read):
    document = read("a.odp", (SAVED / "slides.odp").read_bytes())
    assert document.text.startswith(
        "Results\n- 4 x 10⁵ in 60 days\na) Plan\nb) Build\nSpeaker notes: Smile.\n\f"
    )
    assert "Backup" not in document.text


def test_a_slide_has_its_equations_symbols_groups_and_diagrams(read):
    def shape(runs):
        return f"<sp><txBody><p>{runs}</p></txBody></sp>"

    def links(kind, target):
        return f'<Links><Relationship Id="1" Type="x/{kind}" Target="{target}"/></Links>'

    spaces = 'xmlns="urn:a" xmlns:r="urn:r"'
    fraction = "<m><oMath><f><num><r><t>1</t></r></num><den><r><t>4</t></r></den></f></oMath></m>"
    tick = '<r><rPr><sym typeface="Wingdings"/></rPr><t>\uf0fe Done</t></r>'
    parts = {
        "ppt/presentation.xml": f'<a {spaces}><sldIdLst><sldId id="9" r:id="1"/></sldIdLst></a>',
        "ppt/_rels/presentation.xml.rels": links("slide", "s.xml"),
        "ppt/s.xml": f"<sld {spaces}><cSld><spTree><AlternateContent><Choice>"
        f"{shape(f'<r><t>2</t></r>{fraction}')}</Choice></AlternateContent>"
        f"<grpSp>{shape(tick)}</grpSp><pic/><graphicFrame><graphic><graphicData>"
        '<relIds r:dm="1"/></graphicData></graphic></graphicFrame></spTree></cSld></sld>',
        "ppt/_rels/s.xml.rels": links("diagramData", "d.xml"),
        "ppt/d.xml": "<model><pt><t><p><r><t>Ship</t></r></p></t></pt></model>",
    }
    document = read("a.pptx", zipped(parts))
    assert document.text.split("\t") == ["2 1/4", "[x] Done", "Ship"]
    assert document.notes[0].message == "A picture was left out."
