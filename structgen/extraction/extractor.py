"""The extractor, which turns each document into a record, whether it is answered or fails."""

import logging
from dataclasses import replace
from functools import cached_property

from structgen.documents.document import Document
from structgen.engine.protocol import Engine, Message
from structgen.errors import FailureKind, InputError, StructgenError
from structgen.extraction.assist.nulls import without_added_nulls
from structgen.extraction.assist.specialist import assistant_for
from structgen.extraction.checks import Outcome
from structgen.extraction.chunking import chunks
from structgen.extraction.prompt import vision
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.prompt.conversations import conversation_of
from structgen.extraction.retry import answer
from structgen.extraction.session import Callbacks, NoAnswerError, Session, Work
from structgen.extraction.task import Task
from structgen.records import Failure, NoteKind, Record

_log = logging.getLogger("structgen")


class Extractor:
    """Applies one task to documents on one engine."""

    def __init__(self, task: Task, engine: Engine, callbacks: Callbacks | None = None) -> None:
        vision.check_vision(task, engine)
        self._task = task
        self._engine = engine
        self._callbacks = callbacks or Callbacks()
        self._builder = PromptBuilder(task)
        self._assistant = assistant_for(task)

    def extract(self, document: Document | None) -> Work[Record]:
        """Answer one document. With none, the task's prompt is the text."""
        session = Session(self._task, self._engine, self._callbacks)
        outcome, failure, rejected, partial = Outcome(None, {}), None, None, None
        try:
            outcome = yield from self._answer(session, document)
        except NoAnswerError as error:
            failure, rejected, partial = error.failure, error.rejected, error.partial
            if partial and (constraint := self._task.constraint):
                partial = without_added_nulls(partial, constraint.expected) or None
        except StructgenError:
            raise  # What is wrong with the task or the model is wrong for every document.
        except Exception as error:
            _log.debug("While answering a document:", exc_info=True)
            failure = Failure(
                FailureKind.INTERNAL, f"A fault in structgen: {type(error).__name__}: {error}"
            )
        document = document or Document("")
        record = Record(
            source=document.source,
            value=outcome.value,
            error=failure,
            fields=outcome.fields,
            notes=(*document.notes, *session.notes),
            model=self._engine.name,
            usage=session.usage,
            input=document.input,
            rejected=rejected,
            reasoning=session.reasoning,
            partial=partial,
        )
        return document.locate(record)

    def _answer(self, session: Session, document: Document | None) -> Work[Outcome]:
        """Choose how to read the document: as images, as a conversation, in chunks, or whole."""
        if document is None:
            return answer(session, self._builder, self._assistant, None)
        if document.failure:
            raise NoAnswerError(document.failure.kind, document.failure.message)
        if vision.shows_images(self._task, self._engine, document):
            builder = vision.page_prompt_builder(session, document)
            can_split = self._task.split and document.text.strip()
            if not can_split or chunks.fits(session, builder, document.text):
                return answer(session, builder, self._assistant, document.text)
            session.note(
                NoteKind.SPLIT, "The images did not fit, so the text was read in their place."
            )
        vision.note_unread(session, document)
        if not document.text.strip():
            raise NoAnswerError(FailureKind.EMPTY, "The document has no text in it.")
        try:
            messages, notes = conversation_of(document, self._task.constraint)
        except InputError as error:
            raise NoAnswerError(error.kind, str(error)) from error
        if messages:
            session.notes += notes
            return self._continued(session, messages)
        if self._task.split:
            return self._split_to_fit(session, document.text)
        return answer(session, self._builder, self._assistant, document.text)

    def _split_to_fit(self, session: Session, text: str) -> Work[Outcome]:
        """Answer in as many chunks as needed, starting over if a server turns out to take less."""
        while True:
            limit = self._engine.context_limit
            try:
                if chunks.fits(session, self._builder, text):
                    return (yield from answer(session, self._builder, self._assistant, text))
                return (yield from chunks.answer_in_chunks(session, self._chunk_builder, text))
            except NoAnswerError as error:
                has_shrunk = self._engine.context_limit < limit
                if not (error.failure.kind is FailureKind.TOO_LONG and has_shrunk):
                    raise

    def _continued(self, session: Session, messages: tuple[Message, ...]) -> Work[Outcome]:
        """Answer a document that is itself a conversation."""
        task = replace(self._task, messages=(*self._task.messages, *messages))
        outcome = yield from answer(session, PromptBuilder(task), self._assistant, "")
        # A span would count characters of the messages, which are not those of the line.
        fields = {at: replace(report, span=None) for at, report in outcome.fields.items()}
        return Outcome(outcome.value, fields)

    @cached_property
    def _chunk_builder(self) -> PromptBuilder:
        return PromptBuilder(chunks.chunk_task(self._task), demonstrates=False)
