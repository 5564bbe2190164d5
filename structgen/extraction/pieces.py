"""`--split`: a document that does not fit is answered piece by piece, and checked as a whole."""

from dataclasses import replace

from structgen.constraints.constraint import Constraint
from structgen.documents.splitting import Piece, split
from structgen.errors import FailureKind, InputError
from structgen.extraction.attempts import Outcome, answer
from structgen.extraction.checks import check
from structgen.extraction.inquiry import Inquiry, NoAnswerError, Work
from structgen.extraction.merging import merge, piece_schema
from structgen.extraction.prompting import Prompter
from structgen.extraction.task import Task
from structgen.records import FieldReport, NoteKind
from structgen.text import exact_json


def piece_task(task: Task) -> Task:
    """What is asked of a piece, which need not hold everything."""
    whole = task.constraint
    assert whole
    lenient = Constraint.from_schema(
        piece_schema(whole.schema), faithful=whole.faithful, base=whole.base
    )
    return replace(task, constraint=lenient, require=())


def fits(inquiry: Inquiry, prompter: Prompter, text: str) -> bool:
    """With room for an answer, which may be as long as the text that it is taken from."""
    task, limit = inquiry.task, inquiry.engine.context_limit
    room = limit - task.think - min(task.sampling.max_tokens, limit // 3)
    # Tokenizing a book only to learn that it is too long would be wasted.
    return len(text) < 32 * limit and inquiry.engine.count_tokens(prompter.asking(text)) <= room


def answer_in_pieces(inquiry: Inquiry, prompter: Prompter, document: str) -> Work[Outcome]:
    """`prompter` is that of the piece task."""
    task = inquiry.task
    assert task.constraint
    pieces = _pieces(inquiry, prompter, document)
    outcomes = []
    for number, piece in enumerate(pieces, 1):
        try:
            outcomes.append((yield from answer(inquiry, prompter, piece.text)))
        except NoAnswerError as error:
            message = f"In piece {number} of {len(pieces)}: {error.failure.message}"
            raise NoAnswerError(error.failure.kind, message, error.rejected) from error
    values = [outcome.value for outcome in outcomes]
    merged = merge(pieces, values, task.constraint.schema, task.constraint.base)
    inquiry.note(NoteKind.SPLIT, f"The document was read in {len(pieces)} pieces.")
    inquiry.notes += merged.notes
    verdict = check(task, exact_json.dumps(merged.value), document)
    if verdict.problem:
        message = f"What the {len(pieces)} pieces gave is not valid as a whole. {verdict.problem}"
        raise NoAnswerError(FailureKind.INVALID, message, verdict.value)
    reports = {
        pointer: _moved(report, pieces[origin.piece].start)
        for pointer, origin in merged.origins.items()
        if (report := outcomes[origin.piece].fields.get(origin.pointer))
    }
    return Outcome(verdict.value, reports)


def _pieces(inquiry: Inquiry, prompter: Prompter, document: str) -> list[Piece]:
    try:
        return split(document, lambda text: fits(inquiry, prompter, text))
    except InputError as error:
        raise NoAnswerError(FailureKind.TOO_LONG, str(error)) from error


def _moved(report: FieldReport, offset: int) -> FieldReport:
    return replace(report, span=report.span and (report.span[0] + offset, report.span[1] + offset))
