"""Review pages of dictated answers, and a real browser to open them in."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from structgen import Inputs, Task, run_batch, serve_review
from structgen.batch.store.results import Results
from structgen.cli.app import dispatch
from structgen.documents.document import KeepImages
from structgen.extraction.grounding.alignment import locate_values
from structgen.records import FieldReport, Record
from structgen.text.exact_json import loads, pointer
from structgen.text.json_values import leaves
from tests.batch.scripted import ScriptedModel, put

_PATIENCE_MS = 30_000
expect.set_options(timeout=_PATIENCE_MS)

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def chromium():
    path = shutil.which("chromium") or pytest.skip("install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextmanager
def watched_tab(browser):
    """Fails on leaving if a page raised, broke its own policy, or asked beyond its own address."""
    faults = []

    def heard(said):
        if said.type == "error" and "Failed to load resource" not in said.text:
            faults.append(said.text)

    def asked(request):
        own = request.frame.url.partition("#")[0]
        if not (request.is_navigation_request() or request.url.startswith(own)):
            faults.append(request.url)

    with browser.new_context(viewport={"width": 1400, "height": 800}) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("weberror", lambda found: faults.append(found.error.stack))
        context.on("console", heard)
        context.on("request", asked)
        yield context.new_page()
    assert faults == []


def structgen(*arguments):
    assert dispatch(list(map(str, arguments))) == 0


def answered(text, answer, confidence=0.9, **more):
    """The record of a JSON answer, with its values' places. `confidence` may be by pointer."""
    value = loads(answer)
    spans = locate_values(value, text)
    by_pointer = confidence if isinstance(confidence, dict) else {}
    fields = {
        at: FieldReport(by_pointer.get(at, 0.9) if by_pointer else confidence, spans.get(at))
        for at in (pointer(path) for path, _ in leaves(value))
    }
    return Record(value=value, fields=fields, **more)


class Tab:
    """A review page in a browser's tab."""

    def __init__(self, tab):
        self.tab = tab

    def visit(self, address):
        self.tab.goto("about:blank")
        self.tab.goto(address)
        return self.settled()

    def reload(self):
        self.settled().tab.reload()
        self.settled()

    def settled(self):
        """Waits until the open document may be marked, and every change is saved."""
        self.tab.locator(
            "body:has(#right[aria-disabled=false]):has(#saved:not([aria-busy=true]))"
        ).wait_for()
        return self

    def shows(self, selector, text):
        expect(self.tab.locator(selector)).to_have_text(text)

    def go_to(self, source):
        self.tab.get_by_role("listbox").get_by_text(source, exact=True).click()
        self.shows("#source", source)

    def click(self, name):
        self.tab.get_by_role("button", name=name, exact=True).click()

    def mark(self):
        self.click("Mark as right")
        self.settled()

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def type(self, text):
        self.press(*("Tab" if key == "\t" else key for key in text))

    def field(self, label):
        return self.tab.get_by_label(label, exact=True).last

    def value_of(self, label):
        return self.field(label).input_value()

    def said_of(self, label):
        """What is written beside a field."""
        findings = self.field(f"Field {label}").get_attribute("aria-describedby")
        return self.tab.locator(f"#{findings}")

    def state_of(self, source):
        row = self.tab.get_by_role("option").filter(has=self.tab.get_by_text(source, exact=True))
        return row.locator(".badge")

    def text_of(self, selector):
        return self.tab.locator(selector).text_content()

    def texts_of(self, selector):
        return self.tab.locator(selector).all_text_contents()

    def select(self, words):
        """Selects words in the document's text, as dragging over them would."""
        assert self.tab.evaluate(
            "(words) => (getSelection().collapse(document.getElementById('text')), find(words))",
            words,
        )

    def second_tab(self):
        return Tab(self.tab.context.new_page()).visit(self.tab.url)


class Desk(Tab):
    """A batch's folder and output, and a tab for its review, served or `portable`."""

    def __init__(self, root, tab):
        super().__init__(tab)
        self.model, self.portable, self.server = "model", False, None
        self.folder = root / "in"
        self.folder.mkdir()
        self.output = root / "out.csv"
        self.page = root / "review.html"

    def review(self, constraint, documents, **options):
        """`documents` gives a text and a record for each file's name."""
        self.answer(constraint, documents, **options)
        self.open()

    def answer(self, constraint, documents, **options):
        put(self.folder, {name: text for name, (text, _) in documents.items()})
        self.run(constraint, lambda document: documents[document.source][1], **options)

    def run(
        self, constraint, respond, images=KeepImages.OF_SCANS, ocr="off", require=(), **options
    ):
        """A real batch on the folder, in which `respond` stands for the model."""
        task = Task(constraint, vision=images is KeepImages.OF_ALL, require=require)
        inputs = Inputs(self.folder, ocr=ocr, vision=images is not KeepImages.NONE, **options)
        model = ScriptedModel(lambda document: document.locate(respond(document)), self.model)
        run_batch(task, inputs, self.output, model)

    def open(self, *options, documents=()):
        self.close()
        if self.portable:
            structgen("review", self.output, "--output", self.page, *options)
            self.visit(self.page.as_uri())
        else:
            self.server = serve_review(self.output, documents=documents)
            self.visit(self.server.url)

    def close(self):
        if self.server:
            self.server.close()

    def download(self, button="Download corrections"):
        with self.tab.expect_download() as started:
            self.click(button)
        path = self.page.with_name(started.value.suggested_filename)
        started.value.save_as(path)
        return path

    def stored(self):
        """The values by source, once what was done in the page has reached the store."""
        self.settled()
        if self.portable:
            structgen("correct", self.output, self.download())
        with Results(self.output) as results:
            return {record.source: record.value for record in results.records()}
