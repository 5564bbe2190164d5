"""Mends the text of a server that could not hold its model to the constraint."""

from structgen.compiler.gbnf.matcher import mismatch
from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Request
from structgen.errors import FailureKind
from structgen.extraction.drafting import Draft
from structgen.extraction.inquiry import Inquiry, NoAnswerError
from structgen.records import NoteKind
from structgen.repair import RepairError, repair
from structgen.text import exact_json

_DRESSING = " \t\r\n\"'`*"


def tidied(inquiry: Inquiry, request: Request, draft: Draft) -> Draft:
    """As it was, if it is valid or beyond repair. What follows checks it either way."""
    constraint = request.constraint
    if constraint and request.verbatim and mismatch(constraint.rules, draft.text):
        message = "The server did not hold the answer to the document. Check --server-kind."
        raise NoAnswerError(FailureKind.INVALID, message, draft.text)
    if constraint is None or constraint.admits(draft.text):
        return draft
    if not constraint.is_json:
        bare = _undressed(draft.text, constraint)
        if bare is not None and bare != draft.text.strip():
            inquiry.note(NoteKind.REPAIRED, f"The model wrote {draft.text.strip()!r}.")
        return draft if bare is None else Draft(bare)
    try:
        repaired = repair(
            draft.text, constraint.schema, base=constraint.base, locale=inquiry.task.locale
        )
    except RepairError:
        return draft
    if repaired.warnings:
        return draft  # Some of it may be lost, and asking again loses nothing.
    inquiry.note(NoteKind.REPAIRED, " ".join(repaired.changes))
    return Draft(exact_json.dumps(repaired.value))


def _undressed(text: str, constraint: Constraint) -> str | None:
    """Without the quotes, stars or full stop around it, and in a choice's own case."""
    bare = text.lstrip(_DRESSING).rstrip(f"{_DRESSING}.")
    alike = [choice for choice in constraint.choices if choice.casefold() == bare.casefold()]
    readings = [text.strip(), bare, *(alike if len(alike) == 1 else ())]
    return next((each for each in readings if constraint.admits(each)), None)
