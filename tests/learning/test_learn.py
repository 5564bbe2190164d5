import json
import shutil
import signal
import subprocess
import sys

import gguf
import pytest

from structgen import Constraint, Model, Sampling, Task, evaluate, learn, run_batch
from structgen.documents.document import Document
from structgen.errors import ConstraintError, ModelError, OutputError, UsageError
from structgen.evaluation.labels import Label
from structgen.extraction.session import Callbacks
from structgen.extraction.specialist import Specialist
from structgen.learning.encoding import RowEncoder
from structgen.models.conversion.convert import convert
from structgen.models.names import WeightType
from tests.learning.rows import NAMES, SCHEMA, labels, trips, write_rows

SIDES = Constraint.from_choices(["left", "right"])
NEW_TRIPS = {
    "Zoe flew to Rome.": {"a": "Rome", "b": "Zoe"},
    "Wen stayed in.": {"b": "Wen"},
}


@pytest.fixture(scope="module")
def trained(trainable, cli, tmp_path_factory):
    """`tiny`, trained through the command, which is killed once on the way."""
    folder = tmp_path_factory.mktemp("trips")
    rows, model = write_rows(folder / "trips.jsonl", trips()), folder / "trips.gguf"
    arguments = ["learn", str(rows), "--schema", json.dumps(SCHEMA), "-o", str(model), "--json"]
    command = [sys.executable, "-m", "structgen", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        assert any(line.startswith("Step 1/") for line in first.stderr)
        first.kill()
    assert first.returncode == -signal.SIGKILL
    assert not model.exists()
    return model, cli(*arguments)


@pytest.fixture
def sides(tmp_path):
    return write_rows(
        tmp_path / "sides.jsonl", [(name, SIDES.choices[n % 2]) for n, name in enumerate(NAMES)]
    )


def test_a_killed_run_goes_on_and_beats_its_base(trained):
    model, result = trained
    assert result.returncode == 0, result.stderr
    assert "Going on from the checkpoint" in result.stderr
    report = json.loads(result.stdout)
    assert (report["taught"], report["held_back"], report["measures"]) == (15, 5, "accuracy")
    assert report["before"]["accuracy"] < report["after"]["accuracy"] == 1
    assert model.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in model.parent.iterdir()) == ["trips.gguf", "trips.jsonl"]


def test_a_specialist_brings_its_constraint_to_run_batch_and_eval(trained, cli, tmp_path):
    model, _ = trained
    assert json.loads(cli("-m", model, "Zoe flew to Rome.").stdout) == {"a": "Rome", "b": "Zoe"}
    table = cli("batch", "-", "--lines", "-m", model, stdin="\n".join(NEW_TRIPS)).stdout
    assert [json.loads(line)["value"] for line in table.splitlines()] == list(NEW_TRIPS.values())
    scores = cli("eval", write_rows(tmp_path / "new.jsonl", NEW_TRIPS.items()), "-m", model).stdout
    assert "Wholly right: 2 of 2" in scores
    assert "at 95% precision: not known; it takes 59 rows with no error" in scores


def test_running_a_specialist_imports_no_torch(trained):
    program = (
        "import sys; from structgen import Model, Task\n"
        "with Model.load(sys.argv[1]) as model: print(model.run(Task(), 'Wen stayed in.').value)\n"
        "sys.exit('torch' in sys.modules)"
    )
    shown = subprocess.check_output([sys.executable, "-c", program, trained[0]], text=True)
    assert shown == "{'b': 'Wen'}\n"


def test_a_specialist_writes_the_very_tokens_that_it_was_taught(trained):
    (label,) = labels([("Zoe flew to Rome.", NEW_TRIPS["Zoe flew to Rome."])])
    with Model.load(trained[0]) as model:
        completions = []
        list(model.draw(Task(), label.document, 1, Callbacks(on_answer=completions.append)))
        answer, turn = RowEncoder(model._engine, Specialist.read(trained[0]), 0).turn(label)
    (written,) = completions
    assert (written.text, written.prompt_tokens) == (answer, len(turn.prompt))
    assert [step.end for step in written.steps] == turn.ends


def test_a_copied_field_is_held_to_the_text(trained):
    task = Task(sampling=Sampling(logit_bias={"Paris": 30}, max_tokens=40))
    with Model.load(trained[0]) as model:
        record = model.run(task, "Zoe flew to Rome.")
    assert record.error is None
    assert all(value in "Zoe flew to Rome." for value in record.value.values())


def test_another_constraint_gets_a_notice(trained, cli):
    result = cli("-m", trained[0], "--choice", "yes", "--choice", "no", "Is it wet?")
    assert result.returncode == 0
    assert "was taught another constraint" in result.stderr


def test_a_specialist_works_under_ray(trained, cli):
    pytest.importorskip("ray")
    result = cli(
        "batch",
        "-",
        "--lines",
        "-m",
        trained[0],
        "--ray",
        "local",
        "--ray-workers",
        "1",
        stdin="Wen stayed in.",
    )
    assert json.loads(result.stdout)["value"] == {"b": "Wen"}


def test_a_stopped_run_ends_with_the_same_weights_as_a_whole_one(base, sides, tmp_path):
    def stop(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    def weights(name, **options):
        learn(sides, tmp_path / name, SIDES, base=base, **options)
        return [tensor.data.tobytes() for tensor in gguf.GGUFReader(tmp_path / name).tensors]

    with pytest.raises(KeyboardInterrupt):
        weights("resumed.gguf", progress=stop)
    steps = []
    assert weights("resumed.gguf", progress=steps.append) == weights("whole.gguf")
    assert steps[0].step == 2
    assert weights("whole.gguf", seed=1) != weights("resumed.gguf")


@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_checkpoint_is_trained_again(base, sides, tmp_path, damage):
    def stop(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(sides, tmp_path / "m.gguf", SIDES, base=base, progress=stop)
    (checkpoint,) = tmp_path.glob(".m.gguf.*/checkpoint")
    data = checkpoint.read_bytes()
    middle = len(data) // 2
    rest = b"" if damage == "cut short" else b"\xff" * 4096 + data[middle + 4096 :]
    checkpoint.write_bytes(data[:middle] + rest)
    steps = []
    with pytest.raises(KeyboardInterrupt):
        learn(
            sides, tmp_path / "m.gguf", SIDES, base=base, progress=lambda p: stop(steps.append(p))
        )
    assert steps[0].step == 1


TOOLS = [{"name": "greet", "inputSchema": {"type": "object", "properties": {}}}]


@pytest.mark.parametrize(
    ("constraint", "gold"),
    [
        (Constraint.from_regex("[A-C]{2}"), "AB"),
        (
            Constraint.from_tools(TOOLS, format="mcp", max_calls=1),
            [{"name": "greet", "arguments": {}}],
        ),
    ],
    ids=["regex", "tools"],
)
def test_every_kind_of_constraint_is_learned(base, tmp_path, constraint, gold):
    rows = write_rows(tmp_path / "rows.jsonl", [(name, gold) for name in NAMES])
    learn(rows, tmp_path / "model.gguf", constraint, base=base)
    assert evaluate(Task(), rows, tmp_path / "model.gguf", limit=3).overall.share == 1


def test_a_line_that_holds_a_conversation_is_taught_as_a_batch_asks_it(hybrid):
    line, tools = '[{"role": "user", "content": "Hi"}]', Constraint.from_tools(TOOLS)
    row = Label(Document(line, input=line), {"reply": "Hi"}, "line 1")
    plain = Label(Document("Hi"), row.gold, "line 2")
    with Model.load(hybrid) as model:
        encoder = RowEncoder(model._engine, Specialist.of("tiny", tools), 0)
        assert encoder.turn(row)[1].prompt == encoder.turn(plain)[1].prompt


def test_a_batchs_unchecked_answers_teach_and_the_figure_is_agreement(base, hybrid, cli, tmp_path):
    (lines := tmp_path / "lines.txt").write_text("\n".join(f"Line {n}" for n in range(30)))
    table, model = tmp_path / "sides.csv", tmp_path / "sides.gguf"
    cli(
        "batch",
        lines,
        "--lines",
        "--choice",
        "left",
        "--choice",
        "right",
        "-m",
        hybrid,
        "-o",
        table,
    )
    refused = cli("learn", table, "-m", base, "-o", model)
    assert (refused.returncode, "has been checked yet" in refused.stderr) == (4, True)
    result = cli("learn", table, "--unchecked", "-m", base, "-o", model)
    assert "agreement with the model that gave the answers" in result.stdout
    assert Specialist.read(model).constraint.choices == ("left", "right")
    assert Specialist.read(model).base == "random-llama"


def test_a_model_that_is_trained_anew_answers_a_batch_anew(base, sides, tmp_path):
    (document := tmp_path / "a.txt").write_text("Ana")
    table, model, answered = tmp_path / "out.jsonl", tmp_path / "sides.gguf", []
    for seed in (0, 0, 1):
        learn(sides, model, SIDES, base=base, seed=seed)
        answered.append(run_batch(Task(), document, table, model).answered)
    assert answered == [1, 0, 1]
    assert json.loads(table.read_text())["value"] in SIDES.choices


def test_a_row_that_is_too_long_is_named_and_not_cut(base, tmp_path):
    rows = [(name, "left") for name in (*NAMES, "word " * 600)]
    report = learn(write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "m.gguf", SIDES, base=base)
    assert report.left_out == {"longer than 512 tokens": ["line 21"]}


def test_a_specialist_that_is_no_better_says_so(base, cli, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [(name, "only") for name in NAMES])
    result = cli("learn", rows, "--choice", "only", "-m", base, "-o", tmp_path / "m.gguf")
    assert "The specialist is no better than" in result.stdout


def test_memory_is_checked_before_training(base, sides, tmp_path, monkeypatch):
    import psutil

    scarce = psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: scarce)
    with pytest.raises(ModelError, match=r"Training needs about .* and 1\.0 kB is free"):
        learn(sides, tmp_path / "m.gguf", SIDES, base=base, gpu=False)


def test_slips_are_refused_before_any_work(base, sides, hybrid, tmp_path):
    shutil.copy(hybrid, tmp_path / "other.gguf")
    with pytest.raises(OutputError, match="is not a model that structgen has learned"):
        learn(sides, tmp_path / "other.gguf", SIDES, base=base)
    with pytest.raises(UsageError, match=r"Let `output` end in \.gguf"):
        learn(sides, sides, SIDES, base=base)
    with pytest.raises(UsageError, match="Learning needs a constraint"):
        learn(sides, tmp_path / "m.gguf", base=base)
    with pytest.raises(ModelError, match="has no original weights"):
        learn(sides, tmp_path / "m.gguf", SIDES, base=hybrid)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other.gguf", "sides.jsonl"]


def test_without_torch_the_error_says_how_to_get_it(sides, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r"Learning needs torch.*make learn"):
        learn(sides, tmp_path / "m.gguf", SIDES)


def test_a_shared_specialist_cannot_read_files(base, tmp_path):
    (tmp_path / "private.json").write_text('{"const": "secret"}')
    schema, here = {"$ref": "private.json"}, tmp_path / "schema.json"
    with pytest.raises(ConstraintError, match="must hold its whole schema"):
        Specialist.of("tiny", Constraint.from_schema(schema, base=here))
    forged = Specialist("tiny", {"schema": schema, "base": str(here)}).metadata()
    convert(base, tmp_path / "m.gguf", WeightType.F16, title="m", metadata=forged)
    with pytest.raises(ModelError, match="its description is damaged"):
        Model.load(tmp_path / "m.gguf")


@pytest.mark.parametrize(("version", "opens"), [(1, True), (2, False)])
def test_version_1_is_read_and_a_later_one_refused(base, tmp_path, version, opens):
    stored = {
        "version": version,
        "base": "tiny",
        "constraint": {"schema": SCHEMA},
        "copied": [["b"], ["items", None, "name"]],
        "confidence": [0.5, -1],
    }
    metadata = {"structgen.specialist": json.dumps(stored)}
    convert(base, tmp_path / "m.gguf", WeightType.F16, title="m", metadata=metadata)
    if opens:
        found = Specialist.read(tmp_path / "m.gguf")
        assert (found.constraint.schema, found.copied[1]) == (SCHEMA, ("items", None, "name"))
        assert found.scale(0.5) == 0.2689
    else:
        with pytest.raises(ModelError, match=r"of version 2\. Upgrade"):
            Specialist.read(tmp_path / "m.gguf")


def test_a_confidence_that_is_no_number_is_damage(base, tmp_path):
    stored = {"version": 1, "base": "tiny", "constraint": {"schema": SCHEMA}, "copied": []}
    metadata = {"structgen.specialist": json.dumps({**stored, "confidence": ["nan", 0]})}
    convert(base, tmp_path / "m.gguf", WeightType.F16, title="m", metadata=metadata)
    with pytest.raises(ModelError, match="its confidence is not finite"):
        Specialist.read(tmp_path / "m.gguf")
