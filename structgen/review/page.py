"""The page itself: one file, which loads nothing and may send nothing."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template

from structgen.batch.store.database import storable
from structgen.batch.store.results import Results
from structgen.review.entries import Entry, fingerprint
from structgen.review.forms import Forms
from structgen.review.gallery import Gallery
from structgen.text.exact_json import Json

PRIVATE = 0o600

# Each builds on those before it, in one scope.
_SCRIPTS = (
    *("dom", "values", "checks", "reviews", "list"),
    *("pictures", "text", "controls", "fields", "app"),
)


def write_page(path: Path, results: Results, gallery: Gallery) -> Counter[str | None]:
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
        "waiting": results.count()[1],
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
    """JSON that can neither end its script element nor open a comment in it."""
    text = storable(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return text.replace("<", "\\u003c")
