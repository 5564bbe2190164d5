import pytest

from tests.support.documents import pdf, placed

FORM = "/AcroForm << /Fields [4 0 R] /DR << /Font << /F 3 0 R >> >> >>"
PLACE = "/F 4 /Rect [200 716 300 730] /DA (/F 11 Tf 0 g)"
STATES = "/AP << /N << /Yes 5 0 R /Off 5 0 R >> >>"
DRAWN = "/Subtype /Form /BBox [0 0 100 14] /Resources << /Font << /F 3 0 R >> >>"


def annotated(entries, appearance=""):
    return pdf(
        placed("Label:"),
        page_entries="/Annots [4 0 R]",
        catalog_entries=FORM,
        extra=[f"/Type /Annot {PLACE} {entries}", (DRAWN, appearance)],
    )


@pytest.mark.parametrize(
    ("field", "shown"),
    [
        (f"/FT /Btn /V /Yes /AS /Yes {STATES}", "[x]"),
        (f"/FT /Btn /V /Off /AS /Off {STATES}", "[ ]"),
        (f"/FT /Btn /Ff 32768 /V /Yes /AS /Yes {STATES}", "[x]"),
        ("/FT /Btn /V /Yes", "[x]"),
        ("/FT /Ch /Ff 131072 /Opt [[(e) (Early)] [(n) (Night)]] /V (n)", "Night"),
        ("/FT /Ch /Ff 2097152 /Opt [(Tea) (Jam) (Egg)] /V [(Tea) (Egg)]", "Tea, Egg"),
        (
            "/FT /Tx /V (A name that is far too long for its field)",
            "A name that is far too long for its field",
        ),
        ("/FT /Tx /Ff 16777216 /MaxLen 6 /V (204711)", "204711"),
    ],
)
def test_a_field_reads_as_its_value(read, field, shown):
    assert read("a.pdf", annotated(f"/Subtype /Widget /T (a) {field}")).text == f"Label:\t{shown}"


@pytest.mark.parametrize("appearance", ["", "/AP << /N 5 0 R >>"])
def test_a_typed_on_note_is_read_once(read, appearance):
    entries = f"/Subtype /FreeText /Contents (Ines Duarte) {appearance}"
    data = annotated(entries, placed("Ines Duarte", 0, 4))
    assert read("a.pdf", data).text == "Label:\tInes Duarte"


def test_a_comment_is_named_in_a_note(read):
    document = read("a.pdf", annotated("/Subtype /Text /Contents (Check this)"))
    assert document.text == "Label:"
    assert [note.message for note in document.notes] == ['A comment was left out: "Check this".']


def test_a_reviewers_strike_out_counts(read):
    strike = "/Annots [<< /Subtype /StrikeOut /Rect [72 717 85 730] >>]"
    assert read("a.pdf", pdf(placed("30 60 days"), page_entries=strike)).text == "60 days"


def test_a_black_box_with_no_appearance_still_covers_text(read):
    box = "/Annots [<< /Subtype /Square /Rect [94 715 140 732] /IC [0 0 0] /F 4 >>]"
    document = read("a.pdf", pdf(placed("Due 980.00"), page_entries=box))
    assert (document.text, len(document.notes)) == ("Due", 1)


def xfa(data, flag="/NeedsRendering true"):
    packet = (
        '<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/"><xfa:datasets '
        f'xmlns:xfa="http://www.xfa.org/schema/xfa-data/1.0/"><xfa:data><form>{data}</form>'
        "</xfa:data></xfa:datasets></xdp:xdp>"
    )
    form = f"{flag} /AcroForm << /Fields [] /XFA 4 0 R >>"
    return pdf(placed("Please wait..."), catalog_entries=form, extra=[("", packet)])


def test_an_xfa_form_gives_its_data_in_place_of_its_placeholder(read):
    document = read("a.pdf", xfa("<name>Ines</name><home><town>Evora</town><flat/></home>"))
    assert document.text == "name: Ines\nhome.town: Evora"
    assert "XFA" in document.notes[0].message


def test_an_xfa_form_without_data_is_refused(read):
    assert "XFA form with nothing entered" in read("a.pdf", xfa("<name/>")).failure.message


def test_an_xfa_placeholder_gets_a_note_even_where_the_file_does_not_flag_it(read):
    assert "XFA form" in read("a.pdf", xfa("<name/>", flag="")).notes[0].message
