import pytest

from tests.support.documents import pdf, placed

NOTICE = placed("Notice: 3060 days")


@pytest.mark.parametrize("stroke", ["109.2 723.4 m 121.6 723.4 l S", "109.2 723 12.4 0.6 re f"])
def test_struck_out_text_is_left_out_and_quoted_in_a_note(read, stroke):
    document = read("a.pdf", pdf(NOTICE + stroke))
    assert document.text.split() == ["Notice:", "60", "days"]
    assert [note.message for note in document.notes] == ['Struck-out text was left out: "30".']


@pytest.mark.parametrize(
    "page", [f"{NOTICE} 72 718.5 m 160 718.5 l S", f"20 723.4 m 590 723.4 l S {NOTICE}"]
)
def test_an_underline_or_a_rule_behind_the_text_strikes_nothing(read, page):
    assert read("a.pdf", pdf(page)).text == "Notice: 3060 days"


def test_a_stacked_fraction_is_written_with_a_slash(read):
    page = placed("Take 2") + placed("1", 107, 725, size=8) + placed("4", 107, 715, size=8)
    page += "106.5 723 5.5 0.4 re f\n" + placed("cups", 116)
    assert read("a.pdf", pdf(page)).text == "Take 2 1/4 cups"


def test_a_sum_is_no_fraction(read):
    page = placed("Tax") + placed("4.00", 200) + "200 717 21.4 0.4 re f\n"
    page += placed("Total", y=706) + placed("9.00", 200, 706)
    assert read("a.pdf", pdf(page)).text == "Tax\t4.00\nTotal\t9.00"


@pytest.mark.parametrize(
    "tick",
    [
        "122 724 m 124 721 l 128 728 l S",
        "120 719 m 130 729 l S 120 729 m 130 719 l S",
        "122 721 6 6 re f",
        placed("X", 122, 721, size=9),
    ],
)
def test_drawn_boxes_are_read_as_ticked_or_not(read, tick):
    page = "72 719 10 10 re S 120 719 10 10 re S\n" + placed("Yes", 86) + placed("No", 134)
    assert read("a.pdf", pdf(page + tick)).text.split() == ["[", "]", "Yes", "[x]", "No"]


def test_a_square_bullet_is_no_box(read):
    assert read("a.pdf", pdf("72 720 7 7 re f\n" + placed("Point", 86))).text == "Point"
