"""What a worker needs reaches it with the sender's files gone."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from structgen import Model, ModelSpec
from structgen.batch.ray import transfer
from structgen.batch.ray.transfer import ModelReceiver, ModelSender, pack
from structgen.constraints.constraint import Constraint
from structgen.constraints.sources.classes import import_class
from structgen.errors import InvalidAnswerError, UsageError
from structgen.extraction.task import Task
from tests.batch.scripted import put
from tests.support.hybrid import write_adapter, write_hybrid

PRICED = {"type": "object", "properties": {"total": {"$ref": "../common/money.yaml#/amount"}}}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def base(folder):
    put(folder, {"common/money.yaml": "amount: {$ref: 'small number.json'}", "own/a.json": ""})
    put(folder, {"common/small number.json": '{"type": "integer", "maximum": 9}'})
    return folder / "own/a.json"


@pytest.mark.parametrize("identifier", [{}, {"$id": "https://example.com/own/a.json"}])
def test_a_schemas_other_files_travel_with_it(base, folder, identifier):
    packed = pack(Task(Constraint.from_schema(PRICED | identifier, base=base)))
    shutil.rmtree(folder)
    constraint = packed.unpack().constraint
    assert constraint.parse('{"total": 9}') == {"total": 9}
    with pytest.raises(InvalidAnswerError, match="9"):
        constraint.parse('{"total": 10}')


def test_so_do_those_of_a_tool_that_is_shown_but_not_allowed(base, folder):
    tools = [{"name": "pay", "inputSchema": PRICED}, {"name": "wave", "inputSchema": {}}]
    packed = pack(Task(Constraint.from_tools(tools, allow=["wave"], base=base)))
    expected = Constraint.from_tools(tools, base=base).tools.briefing
    shutil.rmtree(folder)
    assert packed.unpack().constraint.tools.briefing == expected


def test_a_class_that_cannot_travel_is_refused(folder, monkeypatch):
    pytest.importorskip("ray", reason="install the ray extra")
    monkeypatch.setattr(sys, "path", sys.path[:])
    source = """import threading, pydantic
LOCK = threading.Lock()
class Held(pydantic.BaseModel):
    @pydantic.model_validator(mode="after")
    def check(self):
        with LOCK:
            return self
"""
    put(folder, {"held-class.py": source})
    task = Task(Constraint.from_model(import_class("held-class.py:Held", folder)))
    with pytest.raises(UsageError, match="cannot be sent"):
        pack(task)


def test_a_class_that_is_installed_in_any_environment_travels_by_name(folder, monkeypatch):
    pytest.importorskip("ray", reason="install the ray extra")
    source = "import pydantic\nclass Part(pydantic.BaseModel):\n    def weigh(self): pass\n"
    put(folder, {"site-packages/installed_parts.py": source})
    monkeypatch.syspath_prepend(folder / "site-packages")
    packed = pack(Task(Constraint.from_model(import_module("installed_parts").Part)))
    assert b"installed_parts" in packed.task
    assert b"weigh" not in packed.task


def receive(sender):
    receiver = ModelReceiver(sender.files)
    chunks = [] if receiver.is_complete else list(sender.chunks())
    for chunk in chunks:
        receiver.write(chunk)
    return [path.read_text() for path in receiver.finish()], len(chunks)


def test_an_adapter_with_its_models_own_file_name_is_sent_and_applied(folder):
    model, adapter = folder / "base/model.gguf", folder / "tuned/model.gguf"
    put(folder, {"base/model.gguf": "", "tuned/model.gguf": ""})
    write_hybrid(model)
    write_adapter(adapter)
    task, spec = Task(Constraint.from_regex("[a-z]{12}")), ModelSpec(model, lora=adapter)
    with spec.load() as tuned, Model.load(model) as plain:
        expected = tuned.run(task, "Hi").value
        assert expected != plain.run(task, "Hi").value
    sender = ModelSender([model, adapter])
    shutil.rmtree(folder)
    receiver = ModelReceiver(sender.files)
    for chunk in sender.chunks():
        receiver.write(chunk)
    with spec.load_files(receiver.finish(), threads=1) as on_node:
        assert on_node.run(task, "Hi").value == expected


def test_a_node_is_sent_a_model_once_and_only_if_it_lacks_those_very_files(folder, monkeypatch):
    monkeypatch.setattr(transfer, "_CHUNK_BYTES", 4)
    put(folder, {"1.gguf": "first part", "2.gguf": "last"})
    sender = ModelSender(sorted(folder.iterdir()))
    assert receive(sender) == (["first part", "last"], 0)
    (folder / "2.gguf").unlink()
    put(folder, {"2.gguf": "else"})
    dying = ModelReceiver(sender.files)
    dying.write(next(sender.chunks()))
    del dying
    with ThreadPoolExecutor() as workers:
        received = sorted(workers.map(receive, [sender] * 3))
    assert received == [(["first part", "last"], chunks) for chunks in (0, 0, 4)]
