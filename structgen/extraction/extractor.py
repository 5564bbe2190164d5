"""A task at work: every document ends in a record, whatever becomes of it."""

import logging
from dataclasses import replace
from functools import cached_property

from structgen.documents.document import Document
from structgen.engine.protocol import Engine, Message
from structgen.errors import FailureKind, InputError, StructgenError
from structgen.extraction import pieces, seeing
from structgen.extraction.attempts import Outcome, answer
from structgen.extraction.conversations import conversation_of
from structgen.extraction.inquiry import Audience, Inquiry, NoAnswerError, Work
from structgen.extraction.prompting import Prompter
from structgen.extraction.task import Task
from structgen.records import Failure, NoteKind, Record

_log = logging.getLogger("structgen")


class Extractor:
    def __init__(self, task: Task, engine: Engine, audience: Audience | None = None) -> None:
        seeing.check_sight(task, engine)
        self._task = task
        self._engine = engine
        self._audience = audience or Audience()
        self._prompter = Prompter(task)

    def extract(self, document: Document | None) -> Work[Record]:
        """With no document, the task's prompt is the text."""
        inquiry = Inquiry(self._task, self._engine, self._audience)
        outcome, failure, rejected = Outcome(None, {}), None, None
        try:
            outcome = yield from self._answer(inquiry, document)
        except NoAnswerError as error:
            failure, rejected = error.failure, error.rejected
        except StructgenError:
            raise  # What is wrong with the task or the model is wrong for every document.
        except Exception as error:
            _log.debug("While answering a document:", exc_info=True)
            failure = Failure(
                FailureKind.INTERNAL, f"A fault in structgen: {type(error).__name__}: {error}"
            )
        document = document or Document("")
        return Record(
            source=document.source,
            value=outcome.value,
            error=failure,
            fields=outcome.fields,
            notes=(*document.notes, *inquiry.notes),
            model=self._engine.name,
            usage=inquiry.usage,
            input=document.input,
            rejected=rejected,
            reasoning=inquiry.reasoning,
        )

    def _answer(self, inquiry: Inquiry, document: Document | None) -> Work[Outcome]:
        if document is None:
            return answer(inquiry, self._prompter, None)
        if document.failure:
            raise NoAnswerError(document.failure.kind, document.failure.message)
        if seeing.is_seen(self._task, self._engine, document):
            prompter = seeing.page_prompter(inquiry, document)
            can_split = self._task.split and document.text.strip()
            if not can_split or pieces.fits(inquiry, prompter, document.text):
                return answer(inquiry, prompter, document.text)
            inquiry.note(
                NoteKind.SPLIT, "The images did not fit, so the text was read in their place."
            )
        seeing.note_unread(inquiry, document)
        if not document.text.strip():
            raise NoAnswerError(FailureKind.EMPTY, "The document has no text in it.")
        try:
            messages, notes = conversation_of(document, self._task.constraint)
        except InputError as error:
            raise NoAnswerError(error.kind, str(error)) from error
        if messages:
            inquiry.notes += notes
            return self._continued(inquiry, messages)
        if self._task.split and not pieces.fits(inquiry, self._prompter, document.text):
            return pieces.answer_in_pieces(inquiry, self._piece_prompter, document.text)
        return answer(inquiry, self._prompter, document.text)

    def _continued(self, inquiry: Inquiry, messages: tuple[Message, ...]) -> Work[Outcome]:
        task = replace(self._task, messages=(*self._task.messages, *messages))
        outcome = yield from answer(inquiry, Prompter(task), "")
        # A span would count characters of the messages, which are not those of the line.
        fields = {at: replace(report, span=None) for at, report in outcome.fields.items()}
        return Outcome(outcome.value, fields)

    @cached_property
    def _piece_prompter(self) -> Prompter:
        return Prompter(pieces.piece_task(self._task))
