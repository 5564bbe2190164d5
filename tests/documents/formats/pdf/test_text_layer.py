import pytest

from tests.support.documents import pdf, placed, remapped_pdf


def line(*instructions):
    return f"BT /F 12 Tf 72 700 Td {' '.join(instructions)} ET\n"


def shifted(text, rise, size=7):
    return f"/F {size} Tf {rise} Ts ({text}) Tj /F 12 Tf 0 Ts"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        (line("(4 x 10) Tj", shifted("5", 5), "( per gram) Tj"), "4 x 10⁵ per gram"),
        (line("(10) Tj", shifted("-3", 4), "(/ml) Tj"), "10⁻³/ml"),
        (line("(EUR 840) Tj", shifted("2", 4, size=12)), "EUR 840²"),
        (line("(H) Tj", shifted("2", -2), "(O) Tj"), "H₂O"),
        (line(shifted("1", 5), "(20 days) Tj"), "¹20 days"),
        (line("(the 3) Tj", shifted("rd", 5), "( day) Tj"), "the 3rd day"),
        (line("(2) Tj", shifted("k", 5)), "2^(k)"),
        (
            placed("Dose 10") + placed("Next", y=705) + placed("3", 113, 724, size=7),
            "Dose 10³\nNext",
        ),
        (line("(S) Tj /F 9 Tf (MALL CAPS) Tj"), "SMALL CAPS"),
    ],
)
def test_raised_and_lowered_text_does_not_fuse_with_its_neighbour(read, page, text):
    assert read("a.pdf", pdf(page)).text == text


def test_a_font_s_own_raised_digit_is_raised_though_it_is_named_as_a_plain_one(read):
    page = placed("4 x 10³ and 13", font="G")
    names = {"³": "3"}
    assert read("a.pdf", remapped_pdf(page, names=names)).text == "4 x 10³ and 13"


def test_a_font_that_names_no_letter_or_digit_is_read(read):
    page = placed("Paid") + placed("?!", 100, font="G")
    assert read("a.pdf", remapped_pdf(page, names={})).text == "Paid ?!"


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        ("[(M) -111 (¨) 444 (oller)] TJ", "Möller"),
        ("[(Jose) 444 (´) -111 ( Ruiz)] TJ", "José Ruiz"),
        ("[(Fran) -83 (¸) 416 (cois)] TJ", "François"),
        ("3 Ts [-167 (´)] TJ 0 Ts [500 (Emile)] TJ", "Émile"),
        ("(it`s 20° or 2^3) Tj", "it`s 20° or 2^3"),
    ],
)
def test_an_accent_drawn_by_itself_joins_its_letter(read, drawn, text):
    assert read("a.pdf", pdf(line(drawn))).text == text


def test_a_word_that_is_drawn_in_two_parts_stays_whole(read):
    # As Chromium writes a kerned word, which PDFium takes for two lines.
    page = ".75 0 0 -.75 27 764 cm BT /F 13 Tf 1 0 0 -1 609 49 Tm (Credit) Tj ET "
    page += "BT /F 13 Tf 1 0 0 -1 13 73 Tm (Spar) Tj 27.2 0 Td (e) Tj ET"
    assert read("a.pdf", pdf(page)).text.split() == ["Credit", "Spare"]


LINES = [f"Fee {number} 12.00" for number in range(8)]


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (0.3, 0), (1, -1)])
def test_text_drawn_twice_is_read_once(read, dx, dy):
    page = "".join(
        placed(text, 72 + dx * again, 700 - 14 * index + dy * again)
        for again in (0, 1)
        for index, text in enumerate(LINES)
    )
    assert read("a.pdf", pdf(page)).text.split("\n") == LINES


def test_letters_that_are_each_struck_twice_are_read_once(read):
    letters = (f"({letter}) Tj [456] TJ ({letter}) Tj [100] TJ" for letter in "1100")
    assert read("a.pdf", pdf(line(*letters))).text == "1100"


def right_to_left(drawn, names):
    return remapped_pdf(placed(drawn, font="G"), names=names)


HEBREW = dict(zip("abdeg", "אבגדה", strict=True))


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        ("ged ACME LTD ba", "אב ACME LTD גדה"),
        ("ged ,ACME LTD ba", "אב ACME LTD, גדה"),
        (".ged 1,250.50 \\(12 ba\\) ba", "אב (אב 12) 1,250.50 גדה."),
        ("PAID TO ged ba TODAY", "PAID TO אב גדה TODAY"),
    ],
)
def test_a_right_to_left_line_is_in_the_order_of_reading(read, drawn, text):
    assert read("a.pdf", right_to_left(drawn, HEBREW)).text == text


@pytest.mark.parametrize("ligature", ["لا", "\ufefc"])
def test_the_letters_of_an_arabic_ligature_keep_their_order(read, ligature):
    names = {"a": "\ufeb3", "b": ligature, "d": "م"}
    assert read("a.pdf", right_to_left("dba", names)).text == "سلام"


def test_a_symbol_font_reads_as_it_looks(read):
    font = "/Type /Font /Subtype /TrueType /BaseFont /Wingdings /FirstChar 111 /LastChar 254 "
    font += f"/Widths [{'800 ' * 144}]"
    page = (
        placed("o", font="W") + placed("Yes", 86) + placed("x", 110, font="W") + placed("No", 124)
    )
    assert read("a.pdf", pdf(page, fonts="/W 4 0 R", extra=[font])).text == "[ ] Yes [x] No"
