"""The real job, store, readers and writers, with answers that a test dictates."""

import csv
from contextlib import contextmanager
from dataclasses import replace

from structgen.batch.export.output import OutputFile
from structgen.batch.inputs.own_files import OwnFiles
from structgen.batch.inputs.sources import Sources
from structgen.batch.progress import Progress
from structgen.batch.runner import Job
from structgen.batch.store.database import store_path
from structgen.batch.store.results import Results
from structgen.batch.store.run_config import RunConfig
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


class CountingReader(DocumentReader):
    def __init__(self, names):
        super().__init__("off")
        self.names = names

    def read(self, path, source):
        self.names.append(source)
        return super().read(path, source)

    def rows(self, path, source, columns):
        self.names.append(source)
        return super().rows(path, source, columns)


class ScriptedBatch:
    """After a run, `asked` has the texts that the model was given and `read` the files parsed."""

    def __init__(self, root):
        self.output = root / "out.jsonl"
        self.recipe = RunConfig("task", "model")

    def run(self, *paths, respond=shout, retry_failed=False, force=False, ocr="", **options):
        self.asked, self.read, self.memos = [], [], None
        changes = {key: options.pop(key) for key in ("task", "model") if key in options}

        def answer(documents):
            for position, document in enumerate(documents):
                self.asked.append(document.text.strip())
                yield position, respond(document)

        @contextmanager
        def open_model(memos):
            self.memos = memos
            yield answer

        with (
            CountingReader(self.read) as reader,
            OutputFile(self.output, store_path(self.output), "batch", force=force) as output,
        ):
            is_ours = OwnFiles(self.output)
            sources = Sources(list(map(str, paths)), reader, ocr=ocr, is_ours=is_ours, **options)
            job = Job(sources, replace(self.recipe, **changes), output, Progress(), retry_failed)
            return job.run(open_model)

    def records(self):
        return records_in(self.output.read_text(encoding="utf-8"))

    def values(self):
        return [(record["source"], record["value"]) for record in self.records()]

    def stored(self):
        with Results(self.output) as results:
            return list(results)
