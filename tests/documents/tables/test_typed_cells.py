import pytest

from structgen import Constraint
from structgen.documents.labelled import read_labelled
from structgen.documents.reader import DocumentReader
from structgen.documents.tables.typed_cells import golds_of
from structgen.errors import InputError
from structgen.text.exact_json import dumps
from tests.support.documents import workbook

DATE, NUMBER, INTEGER = (
    {"type": "string", "format": "date"},
    {"type": "number"},
    {"type": "integer"},
)


@pytest.fixture
def column(tmp_path):
    """Read the cells as the nested field `bill.x` of a labelled table, and return them as JSON."""

    def read(cells, schema, locale=None):
        rows = [["text", "bill.x"], *(["words", cell] for cell in cells)]
        is_text = all(isinstance(cell, str) for cell in cells)
        content = "\n".join(map(";".join, rows)).encode() if is_text else workbook(Sheet=rows)
        (path := tmp_path / "labels").write_bytes(content)
        constraint = Constraint.from_schema({"properties": {"bill": {"properties": {"x": schema}}}})
        with DocumentReader() as reader:
            golds = golds_of(read_labelled(path, reader), constraint, locale)
        return " ".join(dumps(gold["bill"]["x"]).strip('"') for gold in golds if gold)

    return read


@pytest.mark.parametrize(
    ("cells", "schema", "expected"),
    [
        (["3/4/2026", "3/15/2026", "4/1/2026"], DATE, "2026-03-04 2026-03-15 2026-04-01"),
        (["3/4/26", "", "15/3/26 0:00"], DATE, "2026-04-03 2026-03-15"),
        (["5/5/2026", "2026-03-04", "4 March 2026"], DATE, "2026-05-05 2026-03-04 2026-03-04"),
        (["46085", "2026-03-15"], DATE, "2026-03-04 2026-03-15"),
        (["3.0", "4"], INTEGER, "3 4"),
        (["1.250", "2.500,75"], NUMBER, "1250 2500.75"),
        (["1.250", "0.5", "1,250"], NUMBER, "1.250 0.5 1250"),
        (["1,250", "(3,5)", "-€ 7"], NUMBER, "1.250 -3.5 -7"),
        (["1.250", "1.000.000"], NUMBER, "1250 1000000"),
        (["1.000", "1.250"], INTEGER, "1000 1250"),
        (["$1,250", "2,500"], NUMBER, "1250 2500"),
        (["15%", "2,5 %"], {**NUMBER, "maximum": 100}, "15 2.5"),
        ([(0.07, "0%")], {**NUMBER, "maximum": 1}, "0.07"),
        (
            [(1250, "#,##0"), 1.125, (12.345, "0.0"), (4e6, '0,,"M"')],
            NUMBER,
            "1250 1.125 12.345 4000000",
        ),
        ([(1907, "00000")], {"type": "string"}, "01907"),
    ],
)
def test_one_cell_settles_its_column(column, cells, schema, expected):
    assert column(cells, schema) == expected


@pytest.mark.parametrize(
    ("cells", "schema", "locale", "expected"),
    [
        (["2026-03-15", "3/4/2026"], DATE, "en_US", "2026-03-15 2026-03-04"),
        (["12", "1.250"], NUMBER, "de", "12 1250"),
        (["1,5", "1.250", "2.5"], NUMBER, "en", "1.5 1.250 2.5"),
    ],
)
def test_where_no_cell_settles_it_the_locale_is_asked_for(column, cells, schema, locale, expected):
    with pytest.raises(InputError, match=r'Row 3, column "bill\.x": ".*" may be') as refusal:
        column(cells, schema)
    assert "locale" in refusal.value.hint
    assert column(cells, schema, locale) == expected


def test_the_column_outranks_the_locale_of_the_documents(column):
    assert column(["1.250", "9.5"], NUMBER, "de") == "1.250 9.5"


def test_a_percentage_is_refused_where_the_field_may_hold_either_number(column):
    with pytest.raises(InputError, match=r'"15%" may be 15 or 0\.15'):
        column(["15%"], NUMBER)


@pytest.mark.parametrize(
    ("cells", "schema", "warning"),
    [
        (["1", "#DIV/0!", "about 2"], NUMBER, 'Row 3, column "bill.x": "#DIV/0!" is not of'),
        (["31/2/2026"], DATE, "31/2/2026"),
        (["1.5", "2", "4", "7.5"], NUMBER, "Row 5 holds the sums"),
        (["1.5", "2", "4", "7"], NUMBER, None),
    ],
)
def test_labels_that_cannot_be_meant_are_warned_of(column, caplog, cells, schema, warning):
    column(cells, schema)
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(("label", "schema"), [("12.5", NUMBER), ("04/03/2026", DATE)])
def test_a_json_label_in_another_spelling_is_warned_of(reader, save, caplog, label, schema):
    path = save("labels.jsonl", dumps({"text": "words", "gold": {"x": label}}))
    constraint = Constraint.from_schema({"properties": {"x": schema}})
    assert golds_of(read_labelled(path, reader), constraint, None) == [{"x": label}]
    assert f'Row 1, field "x": "{label}" is not of' in caplog.text
