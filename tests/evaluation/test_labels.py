"""A batch's stored corrections as labels, for scoring and as examples."""

import pytest

from structgen import Constraint, Example, Task, correct, evaluate, read_examples, run_batch
from structgen.documents.reader import DocumentReader
from structgen.errors import FailureKind, InputError
from structgen.evaluation.labels import read_labels
from structgen.records import Failure, FieldReport, Record
from tests.batch.scripted import ScriptedModel, answering, object_of, put

TEXT = {"type": "string"}
SCHEMA = Constraint.from_schema(object_of(vendor=TEXT, total={"type": "integer"}))
WIDER = Constraint.from_schema(object_of(vendor=TEXT, total={"type": "integer"}, city=TEXT))
RIGHT = '{"source": "a.txt", "gold": {"vendor": "Alder", "total": 96}}'


@pytest.fixture
def books(tmp_path):
    put(tmp_path / "in", {"a.txt": "Alder, 96", "b.txt": "Birch, 12", "c.txt": "Cedar, 7"})

    def respond(document):
        if "Cedar" in document.text:
            return Record(error=Failure(FailureKind.LOOP, "It ran on."))
        return Record(value={"vendor": "Elm", "total": 1}, fields={"/total": FieldReport(0.4)})

    run_batch(Task(SCHEMA, "Read it."), tmp_path / "in", tmp_path / "t.csv", ScriptedModel(respond))
    return tmp_path / "t.csv"


def send(books, name, text):
    books.with_name(name).write_text(text)
    assert not correct(books, books.with_name(name)).problems


def test_only_the_fields_that_a_person_checked_are_scored(books):
    send(books, "fixes.jsonl", RIGHT)
    send(books, "copy.csv", "_source,vendor,total\nb.txt,Elm,12\n")
    model = ScriptedModel(answering({"vendor": "Alder", "total": 12, "city": "Ely"}))
    for task in (Task(), Task(WIDER)):
        fields = evaluate(task, books, model).fields
        assert (fields["vendor"].right, fields["vendor"].total) == (1, 1)
        assert (fields["total"].right, fields["total"].total) == (1, 2)
    assert "city" not in fields


def test_a_batch_brings_its_task_and_on_request_the_rows_that_nobody_checked(books):
    with DocumentReader() as reader:
        with pytest.raises(InputError, match=r"No document of t\.csv has been checked"):
            read_labels(books, reader)
        send(books, "fixes.jsonl", RIGHT)
        labels = read_labels(books, reader, unchecked=True)
    assert (labels.constraint.schema, labels.prompt) == (SCHEMA.schema, "Read it.")
    assert [(row.is_checked, row.confidence, bool(row.failure)) for row in labels.rows] == [
        (True, None, False),
        (False, 0.4, False),
        (False, None, True),
    ]


def test_a_field_that_nobody_checked_is_never_taught_as_absent(books):
    send(books, "fixes.jsonl", RIGHT)
    gold = {"vendor": "Alder", "total": 96}
    assert read_examples(books, SCHEMA) == (Example("Alder, 96", gold),)
    with pytest.raises(InputError, match="nobody has checked /city"):
        read_examples(books, WIDER)
    model = ScriptedModel(answering({"vendor": "Elm", "city": "Ely"}))
    run_batch(Task(WIDER), books.with_name("in"), books, model)
    assert read_examples(books, WIDER) == (Example("Alder, 96", gold | {"city": "Ely"}),)


def test_an_output_that_was_edited_in_place_is_a_labelled_table(books):
    books.write_text("_source,vendor,total\na.txt,Alder,96\nb.txt,Elm,1\n")
    assert [each.gold["total"] for each in read_examples(books, SCHEMA)] == [96, 1]
    with DocumentReader() as reader, pytest.raises(InputError, match="has been checked"):
        read_labels(books.with_name("t.csv.structgen"), reader)
