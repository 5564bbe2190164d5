"""The review page as one portable file, which loads nothing and may send nothing."""

import base64
import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template

from PIL import Image

from structgen.batch.store.database import storable
from structgen.batch.store.originals import Original, Originals
from structgen.batch.store.results import Results
from structgen.documents.document import PageImage
from structgen.review.entries import Entry, fingerprint
from structgen.review.forms import Forms
from structgen.text.exact_json import Json

_MOST_PAGES = 12
_WEBP = {"quality": 55, "method": 2}


class EmbeddedPictures:
    """The pictures of scans that a page holds, within a limit on their size.

    The documents that are asked for first get the room. `missing` and `left_out` count the others.
    """

    def __init__(self, originals: Originals, megabytes: int) -> None:
        self._originals = originals
        self._megabytes = megabytes
        self._room = megabytes * 1_000_000
        self.shown = self.missing = self.left_out = 0

    def exhibit(self, source: str) -> Json:
        """Return a scan's pictures, or a remark on why it has none; None for other documents."""
        if (scan := self._originals.scans.get(source)) is None:
            return None
        if self._room <= 0:
            return self._without_room() if scan.is_recorded or scan.is_image else None
        original = self._originals.find(scan)
        if original and original.document.pages:
            return self._with_pages(original)
        if scan.is_recorded:
            return self._not_found(f"{scan.file} has moved or changed since the batch")
        if scan.is_image and not original:
            return self._not_found("the batch kept no record of it")
        return None

    def _with_pages(self, original: Original) -> Json:
        pages = enumerate(original.document.pages, 1)
        images = [(number, page) for number, page in pages if isinstance(page, PageImage)]
        count = len(original.document.pages)
        shown = [
            {"caption": f"Page {number} of {count}" if count > 1 else "", "address": _inlined(page)}
            for number, page in images[:_MOST_PAGES]
        ]
        self._room -= sum(len(page["address"]) for page in shown)
        if self._room < 0:
            return self._without_room()
        self.shown += 1
        remarks = []
        if original.has_changed:
            remarks.append("The file has changed since the batch, and is shown as it is now.")
        if len(shown) < len(images):
            remarks.append(f"These are the first {len(shown)} of {len(images)} pictures.")
        return {"pages": shown, "remark": " ".join(remarks), "original": original.document.source}

    def _not_found(self, why: str) -> Json:
        self.missing += 1
        return {"remark": f"No picture: {why}. Give its folder to review as --documents."}

    def _without_room(self) -> Json:
        self.left_out += 1
        limit = f"--pictures {self._megabytes} (megabytes)"
        return {"remark": f"No picture: the page was written with {limit}, which is used up."}


def _inlined(page: PageImage) -> str:
    file = io.BytesIO()
    Image.open(io.BytesIO(page.jpeg)).save(file, "WEBP", **_WEBP)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


PRIVATE = 0o600

# Each builds on those before it, in one scope.
_SCRIPTS = (
    *("dom", "values", "checks", "reviews", "list"),
    *("pictures", "text", "controls", "fields", "app"),
)


def write_page(path: Path, results: Results, gallery: EmbeddedPictures) -> Counter[str | None]:
    """Writes a new file that only its owner may read, and counts the documents by concern."""
    forms, concerns = Forms(results.config), Counter[str | None]()
    ranked: list[tuple[tuple[int, float], int, str]] = []

    def documents() -> Iterator[Json]:
        for index, result in enumerate(results):
            entry = Entry(result, forms)
            concerns[entry.concern] += 1
            ranked.append((entry.rank, index, result.record.source))
            yield entry.to_json()

    def queue() -> Iterator[Json]:
        for _, index, source in sorted(ranked):
            yield [index, gallery.exhibit(source)]

    before, after = _frame().split("$batch")
    path.touch(PRIVATE, exist_ok=False)
    with path.open("w", encoding="utf-8") as page:
        page.write(f"{before}[{_inert(_about(results, forms))}")
        for items in (documents(), queue()):
            page.write(",[")
            page.writelines(f"{',' * bool(at)}\n{_inert(item)}" for at, item in enumerate(items))
            page.write("]")
        page.write(f"]{after}")
    return concerns


def _about(results: Results, forms: Forms) -> Json:
    return {
        "id": fingerprint([str(results.store.resolve()), results.config.constraint]),
        "name": results.store.stem,
        "model": Path(results.config.model).name,
        "waiting": results.waiting(),
        "forms": forms.to_json(),
    }


def _frame() -> str:
    style = _asset("page.css")
    script = "\n".join(_asset(f"scripts/{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return Template(_asset("page.html")).safe_substitute(policy=policy, style=style, script=script)


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _hash_source(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


def _inert(data: Json) -> str:
    """Write JSON that can neither end its script element nor open a comment in it."""
    text = storable(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return text.replace("<", "\\u003c")
