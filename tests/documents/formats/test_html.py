import pytest


@pytest.fixture
def page(read):
    return lambda body: read("a.html", f"<!doctype html><meta charset=utf-8>{body}")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("4 x 10<sup>5</sup> H<sub>2</sub>O", "4 x 10⁵ H₂O"),
        ("3<sup>rd</sup> 2<sup>k</sup> Acme<sup>®</sup>", "3rd 2^(k) Acme®"),
        ('$24<span style="vertical-align: super">95</span>', "$24⁹⁵"),
        (
            "<style>.c{font-size:60%;position:relative;top:-.5em}</style>$24<b class=c>95</b>",
            "$24⁹⁵",
        ),
        ("2<math><mfrac><mn>1</mn><mn>4</mn></mfrac></math> cups", "2 1/4 cups"),
        (
            "<math><msup><mi>x</mi><mn>2</mn></msup><mo>+</mo><msqrt><mi>y</mi></msqrt></math>",
            "x²+√(y)",
        ),
        ('<font face="Wingdings">þ</font> No <font face=Symbol>m</font>g', "[x] No μg"),
        ("<select><option>Early<option selected>Night</select>", "Night"),
        ('Pay <b style="background:navy"><i style="color:white">now</i></b>', "Pay now"),
        ("<select><option>Early<option>Night</select>", "Early"),
        ("<button>12</button><button>13</button>", "12 13"),
        ('<b style="float:left">T</b>otal<b style="float:right">40</b>', "Total 40"),
        (
            "<table><tr><td>Pro<td><img alt=Yes><td><svg><title>No</title></svg></table>",
            "Pro | Yes | No",
        ),
        ("<table><tfoot><tr><td>Sum<td>3<tbody><tr><td>Tea<td>3</table>", "Tea | 3\nSum | 3"),
        ("<span role=checkbox aria-checked=true></span>Paid", "[x] Paid"),
        ("<ol type=a><li>x<li value=4>y<li>z</ol>", "a. x\nd. y\ne. z"),
        ('<ol reversed style="list-style: upper-roman"><li>x<li>y</ol>', "II. x\nI. y"),
        ('<span style="display:block">12</span><span style="display:block">7</span>', "12\n7"),
        ('<div style="font-size:0"><span style="font-size:9pt">Shown</span></div>', "Shown"),
        ("<style>@media print {p {display:none}}</style><p>Shown<div>too</div>", "Shown\n\ntoo"),
        (
            "<style>#app {display:none}</style><div id=app>Until a script runs</div>",
            "Until a script runs",
        ),
    ],
)
def test_a_page_reads_as_it_looks(page, body, text):
    document = page(body)
    assert (document.text, document.notes) == (text, ())


@pytest.mark.parametrize(
    ("body", "subject"),
    [
        ("<del>12</del>", "Struck-out"),
        ("<s><b>12</b></s> ", "Struck-out"),
        ('<span style="text-decoration: line-through red">12</span>', "Struck-out"),
        (
            "<style>p .was {text-decoration-line: line-through}</style><i class=was>12</i>",
            "Struck-out",
        ),
        ("<style>.a.b{display:none} .a{display:inline}</style><i class='a b'>12</i>", "Hidden"),
        ('<i style="visibility:hidden">12</i>', "Hidden"),
        ('<i style="font-size:0px">12</i>', "Hidden"),
        ('<i style="opacity:0">12</i>', "Hidden"),
        ('<font color="#FFF"><i>12</i></font>', "Hidden"),
    ],
)
def test_struck_out_and_hidden_text_is_left_out_with_a_note(page, body, subject):
    document = page(f"<p>Seats left: {body}7")
    assert document.text == "Seats left: 7"
    assert [note.message for note in document.notes] == [f'{subject} text was left out: "12".']


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><td rowspan=2>Leeds<td>40<td>2<tr><td>55<td>9", "Leeds | 40 | 2\nLeeds | 55 | 9"),
        ("<tr><td>York<td rowspan=0>n/a<td>2<tr><td>Hull<td>9", "York | n/a | 2\nHull | n/a | 9"),
        ("<tr><td colspan=2>Total<td>11", "Total | | 11"),
        ("<tr><td><td><td>11", "| | 11"),
        ("<tr><td rowspan=5>a<td>b<td>c<tbody><tr><td>d<td>e<td>f", "a | b | c\nd | e | f"),
        (
            '<tr style="text-decoration:line-through"><td>a<td>b<td>c<tr><td>d<td>e<td>f',
            "d | e | f",
        ),
    ],
)
def test_merged_cells_keep_each_value_under_its_heading(page, rows, text):
    header = "<thead><tr><th>Depot<th>Sent<th>Lost</thead>"
    assert page(f"<table>{header}{rows}</table>").text == f"Depot | Sent | Lost\n{text}"


def test_a_frame_or_a_large_picture_is_named_in_a_note(page):
    document = page(
        "Hi<iframe src=a.html></iframe><img width=600 height=800><img width=40 height=40>"
    )
    assert [note.message for note in document.notes] == [
        "An embedded page was left out.",
        "A picture was left out.",
    ]


def test_the_text_in_a_drawing_is_quoted_in_a_note(page):
    [note] = page("Sales<svg><text>May 45</text></svg>").notes
    assert note.message == 'A drawing was left out: "May 45".'


def test_a_page_that_word_saved_as_one_file_is_read(read):
    head = "MIME-Version: 1.0\nContent-Type: text/html\nContent-Transfer-Encoding: quoted-printable"
    assert read("a.mht", f"{head}\n\n<p class=3Dx>Paid 18.=\n40").text == "Paid 18.40"
