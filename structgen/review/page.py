"""Puts the review page together from its markup, style and scripts, around a batch's data."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from structgen.batch.store.database import storable
from structgen.batch.store.results import Results
from structgen.review import doubts
from structgen.review.forms import Forms, fingerprint
from structgen.text.exact_json import Json

# Each builds on those before it, in one scope. A backend, served or portable, follows them.
_SCRIPTS = ("dom", "values", "checks", "reviews", "list", "original", "controls", "fields")


def about(results: Results, forms: Forms) -> dict[str, Json]:
    """Return what the page needs to know of a batch as a whole."""
    return {
        "id": fingerprint([str(results.store.resolve()), results.config.constraint]),
        "name": results.store.stem,
        "task": results.config.task,
        "waiting": results.waiting(),
        "forms": forms.as_json,
        "legend": doubts.LEGEND,
        "words": {"unchecked": doubts.UNCHECKED},
    }


def served_page(batch: Json) -> str:
    before, after = page_around("served", "connect-src 'self'; img-src 'self' data:")
    return before + inert_json(batch) + after


def inert_json(data: Json) -> str:
    """Write JSON that can neither end its script element nor open a comment in it."""
    text = storable(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return text.replace("<", "\\u003c")


def page_around(backend: str, sources: str) -> list[str]:
    """Return the page's text before and after its data. It may load from `sources` alone."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in (*_SCRIPTS, backend, "app"))
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(style)}; "
        f"{sources}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    page = Template(_asset("page.html")).safe_substitute(policy=policy, style=style, script=script)
    return page.split("$batch")


def _asset(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


def _hash_source(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
