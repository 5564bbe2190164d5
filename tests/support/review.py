"""Review pages of dictated answers, and a real browser to open them in."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from structgen import Inputs, Task, run_batch
from structgen.cli.app import dispatch
from structgen.constraints.constraint import Constraint
from structgen.documents.document import KeepImages
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.records import FieldReport, Record
from structgen.text.exact_json import loads
from structgen.text.json_spans import value_spans
from tests.batch.scripted import ScriptedModel, put, records_in

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def chromium():
    path = shutil.which("chromium") or pytest.skip("install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextmanager
def watched_tab(browser):
    """Fails on leaving if the page raised, broke its own policy, or asked for any address."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 800}) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda found: faults.append(found.error.stack))
        context.on("console", lambda said: said.type == "error" and faults.append(said.text))
        context.on(
            "request", lambda asked: asked.is_navigation_request() or faults.append(asked.url)
        )
        yield context.new_page()
    assert faults == []


def structgen(*arguments):
    assert dispatch(list(map(str, arguments))) == 0


def answered(text, answer, confidence=0.9, **more):
    """The record of a JSON answer, with the spans that extraction would find."""
    ground = SourceIndex(text, None)
    fields = {
        place.pointer: FieldReport(confidence, ground.span(place.value(answer)))
        for place in value_spans(answer)
    }
    return Record(value=loads(answer), fields=fields, **more)


class Desk:
    """A batch's folder and output, and a tab for its review."""

    def __init__(self, root, tab):
        self.tab, self.model = tab, "model"
        self.folder = root / "in"
        self.folder.mkdir()
        self.output = root / "out.csv"
        self.page = root / "review.html"

    def review(self, constraint, documents):
        """`documents` gives a text and a record for each file's name."""
        put(self.folder, {name: text for name, (text, _) in documents.items()})
        records = dict(documents.values())
        self.run(constraint, lambda document: records[document.text])
        self.open()

    def run(self, constraint, respond, images=KeepImages.OF_SCANS, ocr="off", **options):
        """A real batch on the folder, in which `respond` stands for the model."""
        if isinstance(constraint, dict):
            constraint = Constraint.from_schema(constraint)
        task = Task(constraint, vision=images is KeepImages.OF_ALL)
        inputs = Inputs(self.folder, ocr=ocr, vision=images is not KeepImages.NONE, **options)
        run_batch(task, inputs, self.output, ScriptedModel(respond, self.model))

    def open(self, *options):
        structgen("review", self.output, "--output", self.page, *options)
        self.tab.goto(self.page.as_uri())

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def field(self, label):
        return self.tab.get_by_label(label, exact=True)

    def row(self, label):
        return self.field(f"Field {label}")

    def text_of(self, selector):
        return self.tab.locator(selector).text_content()

    def texts_of(self, selector):
        return self.tab.locator(selector).all_text_contents()

    def select(self, words):
        """In the document's text, as dragging over them would."""
        assert self.tab.evaluate(
            "(words) => (getSelection().collapse(document.getElementById('text')), find(words))",
            words,
        )

    def download(self, button="Download corrections"):
        with self.tab.expect_download() as started:
            self.tab.get_by_role("button", name=button).click()
        path = self.page.with_name(started.value.suggested_filename)
        started.value.save_as(path)
        return path

    def golds(self):
        return {row["source"]: row["gold"] for row in records_in(self.download().read_text())}

    def exported(self):
        """The records, with the page's corrections applied."""
        output = self.page.with_name("final.jsonl")
        structgen("export", self.output, "--corrections", self.download(), "--output", output)
        return {record["source"]: record for record in records_in(output.read_text())}
