import pytest

from structgen import Constraint, Example, Model, StructgenError, Task, evaluate, read_examples

SCHEMA = {"properties": {"n": {"const": 7}}, "required": ["n"], "type": "object"}


@pytest.fixture
def labelled(tmp_path):
    path = tmp_path / "labelled.csv"
    path.write_bytes("text;n\r\nсемь;7\r\nвосемь;8\r\nещё семь;7\r\n".encode("cp866"))
    return path


def test_a_loaded_model_is_scored_with_progress_and_stays_open(hybrid, labelled):
    told = []
    task = Task(SCHEMA, examples=[Example("семь", {"n": 7})])
    with Model.load(hybrid) as model:
        scores = evaluate(task, labelled, model, limit=2, encoding="cp866", progress=told.append)
        assert model.run(task, "Again.").value == {"n": 7}
    assert (scores.overall.right, scores.fields["n"].total) == (1, 2)
    assert [record.value for record in scores.records] == [{"n": 7}] * 2
    assert [(now.done, now.total) for now in told] == [(0, 2), (1, 2), (2, 2)]
    assert scores.warnings == ["1 of the rows are among the examples, which flatters the score."]


def test_bad_input_is_reported_before_any_model_is_loaded(labelled):
    with pytest.raises(StructgenError, match=r"gone\.csv"):
        evaluate(Task(SCHEMA), labelled.with_name("gone.csv"), "no-such-model.gguf")
    with pytest.raises(StructgenError, match="`limit` must be at least 1"):
        evaluate(Task(SCHEMA), labelled, "no-such-model.gguf", limit=0)


def test_examples_are_typed_by_the_constraint_and_checked_against_it(labelled):
    counts = Constraint.from_schema({"properties": {"n": {"type": "integer"}}})
    assert read_examples(labelled, counts, encoding="cp866")[1] == Example("восемь", {"n": 8})
    with pytest.raises(StructgenError, match="not a valid answer"):
        read_examples(labelled, Constraint.from_schema(SCHEMA), encoding="cp866")
