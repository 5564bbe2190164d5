import subprocess
import sys
import threading
from email.message import EmailMessage

import pytest

from structgen import Constraint, Model, ModelSpec, StructgenError, Task
from structgen.documents.document import Document
from structgen.engine.protocol import Sampling
from structgen.extraction.task import Example
from structgen.records import Record
from structgen.text import exact_json

DIGITS = Constraint.from_regex("[0-9]{3}")


@pytest.fixture(scope="module")
def model(hybrid):
    with Model.load(hybrid, parallel=3) as loaded:
        yield loaded


def test_a_real_model_extracts_with_spans_and_confidence(tiny):
    fields = {"name": {"type": "string"}, "age": {"type": "integer"}}
    schema = {"type": "object", "properties": fields, "required": ["name", "age"]}
    with Model.load(tiny) as model:
        record = model.run(Task(Constraint.from_schema(schema)), "Maria is 31 years old.")
    assert record.value == {"name": "Maria", "age": 31}
    assert [report.span for report in record.fields.values()] == [(0, 5), (9, 11)]
    assert 0 < record.confidence <= 1
    assert Record.from_json(exact_json.loads(exact_json.dumps(record.to_json()))) == record


def test_records_keep_the_documents_order_and_a_failure_stops_nothing(model):
    texts = ["x" * 900, " ", "y", "z" * 9000, "w"]
    documents = (Document(text, str(number)) for number, text in enumerate(texts))
    records = list(model.run_many(Task(DIGITS), documents))
    assert [record.source for record in records] == list("01234")
    kinds = [record.error and record.error.kind for record in records]
    assert kinds == [None, "empty", None, "too-long", None]


def test_a_record_comes_while_the_next_document_is_still_awaited(model):
    go_on = threading.Event()

    def slowly():
        yield "first"
        assert go_on.wait(120)
        yield "second"

    records = model.run_many(Task(DIGITS), slowly())
    assert next(records).error is None
    go_on.set()
    assert len(list(records)) == 1


def test_documents_are_pulled_only_a_little_ahead_and_a_run_can_be_abandoned(model):
    pulled = []
    records = model.run_many(Task(DIGITS), (pulled.append(n) or "x" for n in range(10_000)))
    next(records)
    records.close()
    assert len(pulled) < 20
    assert model.run(Task(DIGITS), "y").error is None


def test_work_before_a_failing_source_is_not_lost(model):
    def failing():
        yield from "ab"
        raise OSError("the disk is gone")

    records = []
    with pytest.raises(OSError, match="disk"):
        for record in model.run_many(Task(DIGITS), failing()):
            records.append(record)
    assert len(records) == 2


def test_a_closed_model_is_an_error_and_no_crash(hybrid):
    with Model.load(hybrid) as model:
        records = model.run_many(Task(DIGITS), ["a"] * 100)
        next(records)
    with pytest.raises(StructgenError, match="closed"):
        model.run(Task(DIGITS), "a")
    with pytest.raises(StructgenError, match="closed"):
        list(records)


@pytest.mark.parametrize("setting", ["threads", "parallel", "ctx_size"])
def test_a_setting_that_llama_cpp_could_not_bear_is_refused(hybrid, setting):
    with pytest.raises(StructgenError, match=setting):
        Model.load(hybrid, **{setting: -1})


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda model: list(model.run_many(Task(DIGITS), "one text")), "Put it in a list"),
        (lambda model: model.run(Task(DIGITS), b"bytes"), "cannot be a bytes"),
        (lambda model: Task(DIGITS, require=[". > 0"]), "`require` takes a list"),
        (lambda model: Task(DIGITS, examples=[("a", "123")]), "`examples` takes a list"),
        (lambda model: Task(DIGITS, think=-1), "`think`"),
        (lambda model: Model.load(model.spec.name, weight_type="Q3"), "`weight_type` is one of"),
        (lambda model: Model.load(model.spec.name, gpu_layers="auto"), "`gpu_layers` .* or None"),
        (lambda model: ModelSpec(server_kind="vllm"), "`server_kind` needs `server`"),
        (lambda model: ModelSpec(server="localhost", gpu_layers=0), "`gpu_layers` is for a model"),
    ],
)
def test_a_callers_slip_is_an_error_that_names_the_argument(model, call, said):
    with pytest.raises(StructgenError, match=said):
        call(model)


def test_a_loaded_model_remembers_its_settings_for_a_clusters_workers(model):
    assert model.spec.parallel == 3


def test_a_clusters_worker_keeps_off_the_gpu_if_the_batch_does(hybrid):
    with ModelSpec("small", gpu_layers=0).load_files([hybrid], threads=1) as worker:
        assert worker.spec.gpu_layers == 0


def test_a_fingerprint_follows_what_can_change_an_answer():
    tasks = [
        Task(DIGITS),
        Task(Constraint.from_regex("[0-9]{4}")),
        Task(DIGITS, "Count."),
        Task(DIGITS, examples=[Example("a", "123")]),
        Task(DIGITS, sampling=Sampling(temperature=1)),
    ]
    assert len({task.fingerprint() for task in tasks}) == len(tasks)
    assert Task(DIGITS, sampling=Sampling(timeout=5)).fingerprint() == tasks[0].fingerprint()


def test_a_model_that_is_left_open_makes_no_noise_at_exit(hybrid):
    program = f"""
from structgen import Constraint, Model, Task
model = Model.load({str(hybrid)!r}, parallel=2)
records = model.run_many(Task(Constraint.from_regex("[0-9]")), ["a"] * 9)
next(records)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_stop_text_may_be_given_alone_or_in_a_list():
    assert Sampling(stop="END").stop == Sampling(stop=["END"]).stop == ("END",)


def test_a_mails_attachment_is_not_dropped_in_silence(model, tmp_path):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ann@example.com", "Order"
    mail.set_content("See the list.")
    mail.add_attachment("Three lamps.", filename="list.txt")
    (path := tmp_path / "order.eml").write_bytes(bytes(mail))
    (note,) = model.run(Task(DIGITS), path).notes
    assert note.kind == "attachment"
    assert "list.txt was not read" in note.message
