"""Importing and calling structgen leaves the settings of the caller's process as they were."""

import json
import subprocess
import sys

from tests.support.documents import pdf, picture, placed, saved, workbook

PROGRAM = """
import csv, decimal, gc, json, locale, logging, os, random, signal, socket, sys, threading, warnings
from pathlib import Path

# What a library does when it is imported is its own affair.
import llama_cpp, numpy, pydantic, yaml
from PIL import Image

Image.init()


def settings():
    return {name: repr(value) for name, value in {
        "recursion limit": sys.getrecursionlimit(),
        "digits of an integer": sys.get_int_max_str_digits(),
        "garbage collector": (gc.isenabled(), gc.get_threshold()),
        "environment": sorted(os.environ.items()),
        "working directory": os.getcwd(),
        "import path": sys.path,
        "streams": [id(stream) for stream in (sys.stdin, sys.stdout, sys.stderr)],
        "exception hooks": (sys.excepthook, threading.excepthook),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "warning filters": warnings.filters,
        "root logger": (logging.root.level, logging.root.handlers),
        "locale": locale.setlocale(locale.LC_ALL),
        "decimal context": (decimal.getcontext().prec, decimal.getcontext().traps),
        "random state": hash(random.getstate()),
        "socket timeout": socket.getdefaulttimeout(),
        "csv field size": csv.field_size_limit(),
        "yaml resolvers": yaml.BaseLoader.yaml_implicit_resolvers,
        "pillow": (Image.MAX_IMAGE_PIXELS, sorted(Image.OPEN)),
    }.items()}


before, changed = settings(), set()


def compare(when):
    changed.update(f"{name}, {when}" for name, now in settings().items() if now != before[name])


class Answer(pydantic.BaseModel):
    paid: bool

    @pydantic.field_validator("paid")
    @classmethod
    def watch(cls, paid):
        compare("while validating")
        return paid


class Watched(dict):
    def items(self):
        compare("while compiling")
        return super().items()


from structgen import Constraint, Model, Task
from structgen.constraints.sources import load_schema
from structgen.documents.reader import DocumentReader

model_path, folder = sys.argv[1], Path(sys.argv[2])
Constraint.from_schema(Watched(load_schema("invoice").schema))
with DocumentReader(ocr="off") as reader:
    assert all(row.text for row in reader.rows(folder / "a.csv", "a.csv", []))
    for path in folder.iterdir():
        reader.read(path, path.name)
with Model.load(model_path, threads=1) as model:
    record = model.run(Task(Constraint.from_model(Answer)), "Paid in full")
assert isinstance(record.value, Answer), record.error
compare("afterwards")
print(json.dumps(sorted(changed)))
"""


def test_a_program_that_reads_documents_and_runs_a_model_keeps_its_settings(hybrid, tmp_path):
    (tmp_path / "a.csv").write_text("name,paid\nAda,yes\n")
    (tmp_path / "a.txt").write_bytes("Payé à Genève, merci déjà.".encode("cp1252"))
    (tmp_path / "a.pdf").write_bytes(pdf(placed("Paid in full")))
    (tmp_path / "a.png").write_bytes(saved(picture("Paid"), "PNG"))
    (tmp_path / "a.xlsx").write_bytes(workbook(Sheet=[["name"], ["Ada"]]))
    # Only a fresh process shows what the first import does.
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM, hybrid, tmp_path], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == []
