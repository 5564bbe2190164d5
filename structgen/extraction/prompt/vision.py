"""Prompts with page images for a model that can see. Any other model gets the text from OCR."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from structgen.documents.document import Document, PageImage, unread_page
from structgen.engine.protocol import Engine, Message, Prompt
from structgen.errors import FailureKind, UsageError, option
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.session import NoAnswerError, Session
from structgen.extraction.task import Task
from structgen.records import NoteKind

_PLACE = f"<{uuid.uuid4()}>"


class PagePromptBuilder(PromptBuilder):
    """Builds prompts that show the pages. Answers are still grounded in the document's text."""

    _subject, _label = "the image", ""

    def __init__(self, task: Task, pages: Sequence[str | PageImage]) -> None:
        super().__init__(task, demonstrates=False)
        self._pages = pages

    def asking(self, document: str | None) -> Prompt:
        return self._with_pages(super().asking(_PLACE))

    def first(self, document: str | None, *, has_block: bool) -> Prompt:
        return self._with_pages(super().first(_PLACE, has_block=has_block))

    def _with_pages(self, prompt: Prompt) -> Prompt:
        """Put the pages at the start of their message, as in training, unless the prompt is raw."""
        *earlier, last = prompt.messages
        before, found, after = last.content.partition(_PLACE)
        if not found:
            return prompt
        if not prompt.raw:
            before, after = "", (before + after).strip()
        content, images = before, []
        for page in self._pages:
            if isinstance(page, PageImage):
                images.append((len(content), page))
            elif page:
                content += f"\n\n{page}\n\n"
        shared = min(prompt.shared, sum(len(each.content) for each in earlier) + len(before))
        message = Message(last.role, content + after, tuple(images))
        return replace(prompt, messages=(*earlier, message), shared=shared)


def check_vision(task: Task, engine: Engine) -> None:
    """Raise UsageError if the task insists on vision and the model has none."""
    if task.vision and not engine.accepts_images(asked=True):
        raise UsageError(
            f"{option('vision')} needs a model that can see, and no projector was found for "
            f"{engine.name}.",
            hint=f"Use the model default or tiny-vision, without {option('offline')} the first "
            f"time, or give this model's {option('mmproj')}. Without {option('vision')}, scans "
            "are read by OCR.",
        )


def shows_images(task: Task, engine: Engine, document: Document) -> bool:
    """Tell whether the model is to see this document's pages in place of its text."""
    return bool(document.pages) and engine.accepts_images(asked=task.vision)


def builder_for(builder: PromptBuilder, engine: Engine, document: Document | None) -> PromptBuilder:
    """Return a builder that shows the document's images if the model is to see them."""
    if document and shows_images(builder.task, engine, document):
        return PagePromptBuilder(builder.task, document.pages)
    return builder


def page_prompt_builder(session: Session, document: Document) -> PagePromptBuilder:
    """Return the builder for a document's pages.

    Raises NoAnswerError if the schema holds a field to the text, and OCR gave none.
    """
    task = session.task
    if not document.text.strip():
        why = next((why for _, why in _unread(document)), "")
        if task.constraint and task.constraint.has_verbatim_fields:
            raise NoAnswerError(
                FailureKind.UNREADABLE, f"x-verbatim needs the document's text. {why}"
            )
        if task.verbatim:
            session.note(NoteKind.VERBATIM, f"There was no text to hold the values to. {why}")
            task = session.task = replace(task, verbatim=False)
    return PagePromptBuilder(task, document.pages)


def note_unread(session: Session, document: Document) -> None:
    """Note each page that OCR could not read. Raises NoAnswerError if there is no text at all."""
    unread = _unread(document)
    if unread and not document.text.strip():
        way = (
            option("vision")
            if session.engine.accepts_images(asked=True)
            else "A model that can see"
        )
        raise NoAnswerError(FailureKind.UNREADABLE, f"{unread[0][1]} {way} needs no OCR.")
    session.notes += (unread_page(number, why) for number, why in unread)


def _unread(document: Document) -> list[tuple[int, str]]:
    pages = enumerate(document.pages, 1)
    return [(at, page.unread) for at, page in pages if isinstance(page, PageImage) and page.unread]
