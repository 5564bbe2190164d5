"""A document with images: shown to a model that can see, and left to OCR for one that cannot."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from structgen.documents.document import Document, PageImage, unread_page
from structgen.engine.protocol import Engine, Message, Prompt
from structgen.errors import FailureKind, UsageError
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.session import NoAnswerError, Session
from structgen.extraction.task import Task
from structgen.records import NoteKind

_PLACE = f"<{uuid.uuid4()}>"


class PagePromptBuilder(PromptBuilder):
    """Shows the pages in place of the text, which is still what an answer rests on."""

    _subject, _label = "the image", ""

    def __init__(self, task: Task, pages: Sequence[str | PageImage]) -> None:
        super().__init__(task)
        self._pages = pages

    def asking(self, document: str | None) -> Prompt:
        return self._with_pages(super().asking(_PLACE))

    def first(self, document: str | None, *, has_block: bool) -> Prompt:
        return self._with_pages(super().first(_PLACE, has_block=has_block))

    def _with_pages(self, prompt: Prompt) -> Prompt:
        """They lead their message, as models that see are trained, unless the user lays it out."""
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
    if task.vision and not engine.accepts_images(asked=True):
        raise UsageError(
            f"--vision needs a model that can see, and no projector was found for {engine.name}.",
            hint="Use --model default or tiny-vision, without --offline the first time, or give "
            "this model's --mmproj. Without --vision, scans are read by OCR.",
        )


def shows_images(task: Task, engine: Engine, document: Document) -> bool:
    return bool(document.pages) and engine.accepts_images(asked=task.vision)


def page_prompt_builder(session: Session, document: Document) -> PagePromptBuilder:
    """Raises NoAnswerError if the constraint holds a field to a text, and there is none."""
    task = session.task
    if not document.text.strip():
        why = next((why for _, why in _unread(document)), "")
        if task.constraint and task.constraint.has_verbatim_fields:
            raise NoAnswerError(
                FailureKind.UNREADABLE, f"x-verbatim needs the document's text. {why}"
            )
        if task.verbatim:
            session.note(NoteKind.VERBATIM, f"There was no text to hold the values to. {why}")
            task = replace(task, verbatim=False)
    return PagePromptBuilder(task, document.pages)


def note_unread(session: Session, document: Document) -> None:
    """For a document that goes by its text alone. Raises NoAnswerError if OCR gave none."""
    unread = _unread(document)
    if unread and not document.text.strip():
        way = "--vision" if session.engine.accepts_images(asked=True) else "A model that can see"
        raise NoAnswerError(FailureKind.UNREADABLE, f"{unread[0][1]} {way} needs no OCR.")
    session.notes += (unread_page(number, why) for number, why in unread)


def _unread(document: Document) -> list[tuple[int, str]]:
    pages = enumerate(document.pages, 1)
    return [(at, page.unread) for at, page in pages if isinstance(page, PageImage) and page.unread]
