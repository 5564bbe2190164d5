import pytest

from tests.support.documents import pdf, placed

LEFT = [
    "The harbour opened in the spring of that year and",
    "ships came in from all along the northern coast to",
    "unload their timber before the ice could close the",
    "channel again.",
]
RIGHT = [
    "Later the railway took most of this trade and the",
    "quays stood empty until the town made them into",
    "a market where fishermen still sell their catch on",
    "most mornings.",
]


def column(lines, x):
    return "".join(placed(line, x, 700 - 13 * index) for index, line in enumerate(lines))


def test_pages_are_separated_by_a_form_feed_and_a_blank_one_needs_no_note(read):
    document = read("a.pdf", pdf(placed("One"), "", placed("Three")))
    assert (document.text, document.notes) == ("One\n\f\n\n\f\nThree", ())


def test_labels_stay_beside_their_values_in_whatever_order_they_were_drawn(read):
    page = column(["16.94", "279.84"], 400) + column(["Tax", "Total"], 72)
    assert read("a.pdf", pdf(page)).text == "Tax\t16.94\nTotal\t279.84"


def test_columns_of_prose_are_read_one_after_the_other(read):
    page = placed("A short history of the harbour and its market", 200) + column(LEFT, 40)
    text = read("a.pdf", pdf(page + column(RIGHT, 320))).text
    assert list(filter(None, text.split("\n")))[1:] == LEFT + RIGHT


def test_a_table_of_long_cells_is_read_by_rows(read):
    left, right = [line.capitalize() for line in LEFT], [line.capitalize() for line in RIGHT]
    text = read("a.pdf", pdf(column(left, 40) + column(right, 320))).text
    assert text.split("\n") == [f"{a}\t{b}" for a, b in zip(left, right, strict=True)]


@pytest.mark.parametrize(
    ("matrix", "places"),
    [
        ("0 1 -1 0", [(100, 300), (100, 100), (113, 100)]),
        ("0 -1 1 0", [(300, 300), (300, 500), (287, 500)]),
        ("-1 0 0 -1", [(300, 300), (500, 300), (500, 313)]),
    ],
)
def test_a_page_set_sideways_or_upside_down_is_read_in_order(read, matrix, places):
    words = zip(["9.50", "Total", "Thanks"], places, strict=True)
    page = "".join(placed(word, x, y, matrix) for word, (x, y) in words)
    assert read("a.pdf", pdf(page)).text == "Total\t9.50\nThanks"


def test_a_word_broken_at_the_margin_is_mended_but_a_code_is_not(read):
    page = column(["We have deliv-", "ered order INV-", "2026 today."], 72)
    assert read("a.pdf", pdf(page)).text == "We have delivered\norder INV-\n2026 today."


def test_what_was_typed_into_a_form_is_read(read):
    field = (
        "/Annots [<< /Type /Annot /Subtype /Widget /FT /Tx /T (name) /V (Ada Byron) /F 4 "
        "/Rect [200 716 400 732] /DA (/F 11 Tf 0 g) >>]"
    )
    form = "/AcroForm << /Fields [] /DR << /Font << /F 3 0 R >> >> /NeedAppearances true >>"
    data = pdf(placed("Name:"), page_entries=field, catalog_entries=form)
    assert read("a.pdf", data).text == "Name:\tAda Byron"


def block(x, y, *lines, pitch=13):
    """A tab in a line sends the rest of it 110 points to the right."""
    return "".join(
        placed(part, x + 110 * across, y - pitch * down)
        for down, line in enumerate(lines)
        for across, part in enumerate(line.split("\t"))
        if part
    )


ADDRESS = ["Bill to Address:", "Ana Reyes", "14 Harbour Road", "Leeds LS1 4AB"]


@pytest.mark.parametrize(
    ("beside", "y", "pitch"),
    [
        (["Invoice number\t771", "Date\t3 May", "Total due\t4.11"], 705, 17),
        (["Invoice number:\t771", "Date:\t3 May", "Total due:\t4.11"], 700, 13),
        (["Invoice number: 771", "Date: 3 May", "Total due: 4.11"], 700, 13),
        (["Ship to:", "Tom Weller", "Quay Store"], 700, 13),
        (["Fenwick Timber", "2 Mill Lane", "York YO1 7HH", "VAT no. GB 123"], 700, 13),
    ],
)
def test_blocks_that_stand_side_by_side_are_read_one_after_the_other(read, beside, y, pitch):
    page = block(72, 700, *ADDRESS) + block(320, y, *beside, pitch=pitch)
    assert read("a.pdf", pdf(page)).text == "\n".join([*ADDRESS, "", *beside])


@pytest.mark.parametrize("shift", [0, 3])
def test_a_forms_answers_stay_beside_their_labels(read, shift):
    labels, answers = ["Name", "Street", "Town"], ["Ana Reyes", "14 Harbour Road", "Leeds"]
    page = block(72, 700, *labels, pitch=16) + block(200, 700 + shift, *answers, pitch=16)
    assert read("a.pdf", pdf(page)).text.split("\n") == list(
        map("\t".join, zip(labels, answers, strict=True))
    )
