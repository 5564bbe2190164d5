"""A review as the page edits it, and as the store keeps it.

The page sends a whole value as nodes, with a status. Each top-level field that a person has
`edited` or `checked` becomes a correction, if it is valid. The edited nodes are also kept as a
draft, so that a value that is not valid yet, or a line that is struck out, is there after a reload.
"""

from collections.abc import Collection

from structgen.batch.store.corrections import ReviewStatus
from structgen.batch.store.differences import ABSENT, is_same, is_within, overlap, value_at
from structgen.batch.store.results import StoredResult
from structgen.batch.store.reviews import Reviews
from structgen.errors import UsageError
from structgen.review.forms import Node, fingerprint, node_of
from structgen.review.verdicts import EditChecker, EditedValue, EditVerdict
from structgen.text.exact_json import Json, pointer

_DRAFT_VERSION = 1
_STATUSES = {
    None: ReviewStatus.UNCHECKED,
    "editing": ReviewStatus.IN_PROGRESS,
    "marked": ReviewStatus.CHECKED,
    "skipped": ReviewStatus.SKIPPED,
}


def save_review(
    reviews: Reviews, result: StoredResult, review: Json, checker: EditChecker
) -> tuple[StoredResult, EditVerdict]:
    """Store a review from the page. The document is checked only if it is marked and valid."""
    if not (isinstance(review, dict) and review.get("status", "") in [*_STATUSES]):
        raise UsageError("The page sent a review that is malformed.")
    edited = EditedValue(review.get("value"))
    verdict = checker.verdict(edited, result.text)
    fields = _fields_of(review["value"])
    touched = {at: node for at, node in fields.items() if node.get("edited") or node.get("checked")}
    invalid = {at for at in fields if any(is_within(each, at) for each in verdict.problems)}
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
            node["checked"] = not any(overlap(at, each) for each in result.unchecked)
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
        and (result.record.error or any(is_within(at, pointer([key])) for at in result.misfits))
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
