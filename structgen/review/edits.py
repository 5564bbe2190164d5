"""A review as the page edits it, and as the store keeps it.

The page sends a whole value as nodes, with a status. Each top-level field that a person has
`edited` or `checked` becomes a correction, if it is valid. The edited nodes are also kept as a
draft, so that a value that is not valid yet, or a line that is struck out, is there after a reload.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from structgen.batch.store.corrections import ABSENT, Corrector, ReviewStatus, is_same, value_at
from structgen.batch.store.results import StoredResult
from structgen.batch.store.reviews import Reviews
from structgen.batch.store.run_config import RunConfig
from structgen.errors import UsageError
from structgen.extraction.requirements import Requirement, unmet
from structgen.review.doubts import failed_check_in_words
from structgen.review.forms import Node, fingerprint, node_of
from structgen.text.exact_json import Json, loads, pointer

_DRAFT_VERSION = 1
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_NOT_FILLED = "Fill this in."
_STATUSES = {
    None: ReviewStatus.UNCHECKED,
    "editing": ReviewStatus.IN_PROGRESS,
    "marked": ReviewStatus.CHECKED,
    "skipped": ReviewStatus.SKIPPED,
}


class EditedValue:
    """The JSON that a node from the page stands for, without the parts that are removed.

    A place that holds no JSON yet is null in `value`, and is listed in `gaps`. The page counts
    removed items in its pointers, so `page_pointers` has its pointer for each one in `value`.
    """

    def __init__(self, node: Json) -> None:
        self.gaps: list[str] = []
        self.page_pointers: dict[str, str] = {}
        try:
            self.value = self._read(node, "", "")
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            raise UsageError("The page sent a value that is malformed.") from None

    def _read(self, node: Node, at: str, on_page: str) -> Json:
        self.page_pointers[at] = on_page
        kind = node["type"]
        if kind in ("array", "object"):
            found: dict[str | int, Json] = {}
            for index, part in enumerate(node["parts"]):
                if not part.get("removed"):
                    step, own = (part["key"],) * 2 if kind == "object" else (len(found), index)
                    found[step] = self._read(part, at + pointer([step]), on_page + pointer([own]))
            return found if kind == "object" else list(found.values())
        if kind == "string":
            return "" + node["text"]
        if kind == "unfilled" or (kind == "number" and not _NUMBER.fullmatch(node["text"])):
            self.gaps.append(on_page)
            return None
        return loads(node["text"])


@dataclass(frozen=True)
class Verdict:
    """What is wrong with a value, by the page's pointers.

    `problems` break the constraint. `checks` are the failed requirements, each with the fields
    that it names. They only warn, since a person may find that the document itself fails one.
    """

    problems: dict[str, str]
    checks: list[dict[str, Json]]


class Judge:
    """Checks edited values against a batch's constraint and requirements."""

    def __init__(self, config: RunConfig) -> None:
        self._corrector = Corrector(config)
        self._requirements = [Requirement(*each) for each in config.require]

    def verdict(self, edited: EditedValue, text: str) -> Verdict:
        problems = {
            edited.page_pointers.get(problem.pointer, ""): f"This {problem.message}."
            for problem in self._corrector.problems(edited.value)
        }
        problems |= dict.fromkeys(edited.gaps, _NOT_FILLED)
        return Verdict(problems, [] if problems else self.failed_checks(edited.value, text))

    def failed_checks(self, value: Json, text: str) -> list[dict[str, Json]]:
        return [
            {"says": failed_check_in_words(each.message), "at": _fields_named(each, value) or [""]}
            for each in self._requirements
            if unmet([each], value, text)
        ]


def _fields_named(requirement: Requirement, value: Json) -> list[str]:
    keys = value if isinstance(value, dict) else ()
    named = (
        key for key in keys if re.search(rf'(\.|\["|\."){re.escape(key)}\b', requirement.expression)
    )
    return [pointer([key]) for key in named]


def save_review(
    reviews: Reviews, result: StoredResult, review: Json, judge: Judge
) -> tuple[StoredResult, Verdict]:
    """Store a review from the page. The document is checked only if it is marked and valid."""
    if not (isinstance(review, dict) and review.get("status", "") in [*_STATUSES]):
        raise UsageError("The page sent a review that is malformed.")
    edited = EditedValue(review.get("value"))
    verdict = judge.verdict(edited, result.text)
    fields = _fields_of(review["value"])
    touched = {at: node for at, node in fields.items() if node.get("edited") or node.get("checked")}
    invalid = {at for at in fields if any(_is_within(each, at) for each in verdict.problems)}
    status, value = _STATUSES[review["status"]], edited.value
    is_refused = status is ReviewStatus.CHECKED and bool(verdict.problems)
    if is_refused or (status is ReviewStatus.UNCHECKED and touched):
        status = ReviewStatus.IN_PROGRESS
    if status is not ReviewStatus.CHECKED:
        value = _valid_part(result, value, touched.keys() - invalid, touched.keys() & invalid)
    draft = {
        "version": _DRAFT_VERSION,
        "basis": _basis(result),
        "refused": is_refused,
        "new": new_fields(result),
        "fields": {at: node for at, node in touched.items() if node.get("edited")},
        "invalid": sorted(invalid),
    }
    confirmed = [node.get("key", "") for node in touched.values() if node.get("checked")]
    saved = reviews.save(
        result.key, value, status, draft=draft, revision=result.revision, confirmed=confirmed
    )
    # The store answers with the first document of this content, which may have another name.
    return reviews.get(result.key, result.answer.source) or saved, verdict


def review_of(result: StoredResult, start: Json) -> Json:
    """Return a document's review for the page. `start` is the model's answer, or ABSENT."""
    value = _corrected(result, start)
    root = None if value is ABSENT else node_of(value)
    for at, node in _fields_of(root).items():
        steps = (node["key"],) if at else ()
        is_given = not result.answer.error or value_at(result.corrected, steps) is not ABSENT
        was = ABSENT if result.answer.error else value_at(start, steps)
        if result.review.corrections and is_given:
            node["edited"] = not is_same(value_at(value, steps), was)
            node["checked"] = not any(_overlap(at, each) for each in result.unchecked)
    if isinstance(start, dict) and isinstance(value, dict) and root:
        struck = {"removed": True, "edited": True}
        root["parts"] += [
            {"key": k, **node_of(v), **struck} for k, v in start.items() if k not in value
        ]
    for at, node in _drafted_fields(result, root).items():
        root = _with_field(root, at, node)
    state = state_of(result)
    return {"value": root, "status": state if state in (None, "editing", "skipped") else "marked"}


def state_of(result: StoredResult) -> str | None:
    """Name the state that the list shows: see its legend in page.html."""
    if result.status is ReviewStatus.CHECKED:
        is_as_answered = not result.answer.error and is_same(
            result.record.value, result.answer.value
        )
        return "confirmed" if is_as_answered else "corrected"
    if result.status is ReviewStatus.IN_PROGRESS:
        return "invalid" if _draft(result).get("refused") else "editing"
    return "skipped" if result.status is ReviewStatus.SKIPPED else None


def new_fields(result: StoredResult) -> list[str]:
    """List the fields that hold something unchecked, in a document that was marked as right."""
    unchecked = ["/".join(at.split("/")[:2]) for at in result.unchecked]
    is_marked = result.review.status is ReviewStatus.CHECKED
    return [at for at in unchecked if is_marked or at in _draft(result).get("new", ())]


def _fields_of(root: Node | None) -> dict[str, Node]:
    """Return an object's fields by their pointers, or any other value as the one field ""."""
    if root is None:
        return {}
    if root["type"] != "object":
        return {"": root}
    return {pointer([part["key"]]): part for part in root["parts"]}


def _with_field(root: Node | None, at: str, node: Node) -> Node:
    if not at:
        return node
    fields = _fields_of(root) if root and root["type"] == "object" else {}
    return {"type": "object", "parts": [*(fields | {at: node}).values()]}


def _valid_part(
    result: StoredResult, value: Json, valid: Collection[str], invalid: Collection[str]
) -> Json:
    """Lay the valid edits over the model's answer. An invalid one leaves its field as it was."""
    stored = result.corrected if result.record.error else result.record.value
    model = None if result.answer.error else result.answer.value
    if not isinstance(value, dict):
        return value if valid else stored if invalid else model

    def field(key: str) -> Json:
        at = pointer([key])
        return value_at(value if at in valid else stored if at in invalid else model, (key,))

    keys = dict.fromkeys([*value, *(model if isinstance(model, dict) else ())])
    return {key: field(key) for key in keys if field(key) is not ABSENT}


def _corrected(result: StoredResult, start: Json) -> Json:
    """Return the answer with its corrections, those that no longer fit included, to be mended."""
    value = start if result.record.error else result.record.value
    given = result.corrected if result.record.error or result.misfits else None
    if given is None:
        return value
    if not isinstance(given, dict):
        return given
    wanted = {
        key: each
        for key, each in given.items()
        if key not in result.obsolete
        and (result.record.error or any(_is_within(at, pointer([key])) for at in result.misfits))
    }
    return {**(value if isinstance(value, dict) else {}), **wanted}


def _drafted_fields(result: StoredResult, root: Node | None) -> dict[str, Node]:
    """Return the draft's nodes. After a new answer, only those that say no less than the store."""
    draft, fields = _draft(result), _fields_of(root)
    if draft.get("basis") == _basis(result):
        return dict(draft["fields"])
    return {
        at: node
        for at, node in draft.get("fields", {}).items()
        if at in draft["invalid"]
        or (at in fields and is_same(EditedValue(node).value, EditedValue(fields[at]).value))
    }


def _draft(result: StoredResult) -> dict[str, Json]:
    draft = result.draft
    return draft if draft and draft.get("version") == _DRAFT_VERSION else {}


def _basis(result: StoredResult) -> str:
    answer = result.answer
    return fingerprint([answer.value, answer.rejected, answer.partial, result.config.task])


def _is_within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer}/")


def _overlap(one: str, other: str) -> bool:
    return _is_within(one, other) or _is_within(other, one)
