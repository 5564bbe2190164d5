"""Real batches, through `run_batch`, with answers that a test dictates."""

import csv
from dataclasses import dataclass
from unittest import mock

from structgen import Inputs, Model, ModelSpec, Task, run_batch
from structgen.batch.store.results import Results
from structgen.documents.reader import DocumentReader
from structgen.records import Record
from structgen.text.exact_json import loads


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def records_in(text):
    return [loads(line) for line in text.splitlines()]


def shout(document):
    return Record(value=document.text.strip().upper())


def answering(value):
    return lambda document: Record(value=value)


def stopping_at(text, error=KeyboardInterrupt):
    def respond(document):
        if document.text.strip() == text:
            raise error
        return shout(document)

    return respond


def object_of(**properties):
    return {"type": "object", "properties": properties}


def list_of(**properties):
    return {"type": "array", "items": object_of(**properties)}


@dataclass(frozen=True)
class NamedTask(Task):
    """A task whose fingerprint is its prompt, as in the stores that tests write by hand."""

    def fingerprint(self):
        return self.prompt


class ScriptedModel(Model):
    """A model that answers each document with `respond`, and lists the texts that it is `asked`."""

    def __init__(self, respond=shout, name="model"):
        super().__init__(None, ModelSpec(name))
        self.asked = []
        self.was_used = False
        self._respond = respond

    def as_completed(self, task, documents):
        self.was_used = True
        for position, document in enumerate(documents):
            self.asked.append(document.text.strip())
            yield position, self._respond(document)


class ScriptedBatch:
    """After a run, `asked` has the texts that the model was given and `read` the files parsed."""

    def __init__(self, root):
        self.output = root / "out.jsonl"
        self.constraint = None

    def run(self, *paths, respond=shout, task="task", model="model", **options):
        self.model = ScriptedModel(respond, model)
        self.asked, self.read = self.model.asked, []
        ours = {key: options.pop(key) for key in ("retry_failed", "force") if key in options}
        inputs = Inputs(paths, **{"ocr": "off", "vision": False, **options})
        with self._watching("read"), self._watching("rows"):
            task = NamedTask(self.constraint, task)
            return run_batch(task, inputs, self.output, self.model, **ours)

    def _watching(self, method):
        real = getattr(DocumentReader, method)

        def watched(reader, path, source, *more):
            self.read.append(source)
            return real(reader, path, source, *more)

        return mock.patch.object(DocumentReader, method, watched)

    def records(self):
        return records_in(self.output.read_text(encoding="utf-8"))

    def values(self):
        return [(record["source"], record["value"]) for record in self.records()]

    def stored(self):
        with Results(self.output) as results:
            return list(results)
