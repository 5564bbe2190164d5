"""How quick the review page is with many documents, in a real Chromium.

For each step it gives the time until the page shows the result, and the CPU time that the server
and the page spent on it. Exits with 1 if a step that a reviewer repeats costs over 0.1 s of CPU.

    python benchmarks/review_scale.py [--documents 5000]
"""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from structgen import Model, ModelSpec, Task, run_batch, serve_review, write_review_page
from structgen.batch.export.formats import refresh_output
from structgen.batch.store.database import store_path
from structgen.constraints.sources import load_schema
from structgen.extraction.grounding.alignment import locate_values
from structgen.records import FieldReport, Record

REPEATS = 15
MOST_CPU = 0.1


def invoice(number: int) -> tuple[str, dict[str, Any]]:
    """Return an invoice's text, and its 14 values."""
    prices = {"Printer paper, A4": Decimal(number % 90 + 5), "Toner, black": Decimal("61.50")}
    items = [
        {"description": what, "quantity": 2, "unit_price": price, "amount": 2 * price}
        for what, price in prices.items()
    ]
    total = 2 * sum(prices.values()) + 9
    lines = "".join(f"{what}   2 x {price}   {2 * price}\n" for what, price in prices.items())
    text = (
        f"Supplier {number} Ltd\n4 Tanner's Row, Ludlow\n\nInvoice INV-{number:05}\n"
        f"Date: 2026-02-09\nBill to: Harbour Books\n\n{lines}\nTax: 9\nTotal due: {total} EUR\n"
    )
    head = {"vendor": f"Supplier {number} Ltd", "invoice_number": f"INV-{number:05}"}
    return text, {
        **head,
        "date": "2026-02-09",
        "items": items,
        "tax": 9,
        "total": total,
        "currency": "EUR",
    }


class DictatedModel(Model):
    """Answers at once, unsure of one value in twenty."""

    def __init__(self) -> None:
        self.spec = ModelSpec("none")

    def as_completed(self, task: Task, documents: Iterable[Any]) -> Iterator[tuple[int, Record]]:
        rng = random.Random(1)
        for position, document in enumerate(documents):
            _, value = invoice(int(Path(document.source).stem))
            spans = locate_values(value, document.text).items()
            fields = {at: FieldReport(rng.uniform(0.47, 1), span) for at, span in spans}
            yield position, Record(value=value, fields=fields, model="none")


class Stopwatch:
    def __init__(self, page: Page) -> None:
        self._session = page.context.new_cdp_session(page)
        self._session.send("Performance.enable", {"timeDomain": "threadTicks"})
        self.too_slow = False

    def step(self, name: str, action: Callable[[int], object], repeats: int = 1) -> None:
        """Print the medians of an action's times. The server's include this script's own work."""
        costs = []
        for number in range(repeats):
            before = self._clocks()
            action(number)
            costs.append([now - then for now, then in zip(self._clocks(), before, strict=True)])
        wall, server, page = map(statistics.median, zip(*costs, strict=True))
        print(f"{name:<44}{wall * 1000:>8.0f}{server * 1000:>8.0f}{max(page, 0) * 1000:>8.0f}")
        self.too_slow |= repeats > 1 and server + page > MOST_CPU

    def _clocks(self) -> tuple[float, float, float]:
        metrics = self._session.send("Performance.getMetrics")["metrics"]
        [busy] = (each["value"] for each in metrics if each["name"] == "TaskDuration")
        return time.perf_counter(), time.process_time(), busy


def measure_page(page: Page, watch: Stopwatch, address: str) -> None:
    def shown(condition: str) -> None:
        page.wait_for_selector(condition, state="attached")

    def open_page(_: int) -> None:
        page.goto(address)
        shown("#source:not(:empty)")

    def next_document(_: int) -> None:
        source = page.text_content("#source")
        page.keyboard.press("j")
        shown(f"#source:not(:text-is('{source}'))")

    def keystroke(_: int) -> None:
        page.keyboard.press("a")
        shown("#saved[aria-busy=false]")

    def search(number: int) -> None:
        page.fill("#search", f"inv-{number + 1:05}")
        shown(f"#source:text-is('{number + 1}.txt')")

    watch.step("  opening the page", open_page)
    watch.step("  the next document", next_document, REPEATS)
    watch.step("  a search, until its document is open", search, REPEATS)
    # Edits come last, as the table is written after them, which is timed on its own.
    page.get_by_label("Vendor", exact=True).focus()
    watch.step("  a keystroke, until it is stored", keystroke, REPEATS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--documents", type=int, default=5000)
    count = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, table, file = (Path(name, each) for each in ("in", "books.csv", "review.html"))
        folder.mkdir()
        for number in range(1, count + 1):
            (folder / f"{number}.txt").write_text(invoice(number)[0])
        run_batch(Task(load_schema("invoice").schema), folder, table, DictatedModel())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        watch, servers = Stopwatch(page), []
        print(f"{f'{count:,} documents, in ms':<44}{'wall':>8}{'server':>8}{'page':>8}")
        watch.step("starting the server", lambda _: servers.append(serve_review(table)))
        with servers[0] as server:
            measure_page(page, watch, server.url)
        page.goto("about:blank")
        watch.step("writing the table anew", lambda _: refresh_output(store_path(table)))
        watch.step("writing a portable page", lambda _: write_review_page(table, file))
        measure_page(page, watch, file.as_uri())
        print(f"The portable page has {file.stat().st_size / 1e6:.0f} MB.")
    return watch.too_slow


if __name__ == "__main__":
    sys.exit(main())
