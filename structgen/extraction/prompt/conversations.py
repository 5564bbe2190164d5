"""Conversations: reading them, and ordering their turns so that any chat template takes them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.constraints.tools.conversation import conversation_in, read_messages, turns_of
from structgen.documents.document import Document
from structgen.engine.protocol import Message, Prompt
from structgen.errors import FailureKind, InputError
from structgen.records import Note, NoteKind
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

_BEFORE_A_GREETING = "(The conversation begins.)"


def messages_of(conversation: Json, constraint: "Constraint | None") -> tuple[Message, ...]:
    """Convert messages in OpenAI's form. Raises InputError."""
    with_tools = bool(constraint and constraint.tools)
    return tuple(Message(*turn) for turn in turns_of(conversation, with_tools=with_tools))


def read_conversation(path: Path, constraint: "Constraint | None") -> tuple[Message, ...]:
    """Read a conversation from a file. Raises InputError."""
    conversation = read_messages(path)
    try:
        return messages_of(conversation, constraint)
    except InputError as error:
        raise InputError(f"{path}: {error.message}", hint=error.hint) from None


def check_open(messages: Sequence[Message]) -> None:
    """Raise InputError unless the conversation waits for the assistant."""
    if messages[-1].role == "assistant" or not any(each.role == "user" for each in messages):
        raise InputError(
            "The conversation has nothing to answer.",
            hint="End it with a message of the user's, or with the results of the last calls.",
            kind=FailureKind.EMPTY,
        )


def conversation_of(
    document: Document, constraint: "Constraint | None"
) -> tuple[tuple[Message, ...], list[Note]]:
    """Return the conversation that a document holds, if any, with notes on what is ignored.

    Only an input line can hold one, and only with tools: a file's or a cell's text gets no role.
    """
    is_line = isinstance(document.input, str)
    if not (is_line and constraint and constraint.tools):
        return (), []
    if (data := conversation_in(document.text)) is None:
        return (), []
    check_open(messages := messages_of(data, constraint))
    unheeded = [key for key in ("tools", "tool_choice") if isinstance(data, dict) and key in data]
    return messages, [
        Note(NoteKind.IGNORED, f"The line's `{key}` is ignored: only the command's options count.")
        for key in unheeded
    ]


def arranged(
    standing: Sequence[str],
    examples: Sequence[Message],
    history: Sequence[Message],
    last: Sequence[str],
) -> Prompt:
    """Build a prompt of one system message and alternating turns, the user's first and last.

    `standing` is what the system message starts with, and `last` what the user adds at the end.
    """
    opening = list(takewhile(lambda message: message.role == "system", history))
    system = _joined([*standing, *(message.content for message in opening)])
    rest = [_as_turn(message) for message in history[len(opening) :]]
    if any(last) or not rest or rest[-1].role != "user":
        rest.append(Message("user", _joined(last)))
    if rest[0].role != "user":
        rest.insert(0, Message("user", _BEFORE_A_GREETING))
    turns = [
        Message(role, _joined(message.content for message in run))
        for role, run in groupby(rest, key=lambda message: message.role)
    ]
    shared = len(_joined(standing)) + (
        0 if opening else sum(len(each.content) for each in examples)
    )
    return Prompt((*([Message("system", system)] if system else ()), *examples, *turns), shared)


def _as_turn(message: Message) -> Message:
    """Give a late system message to the user, since many templates take one only at the start."""
    return replace(message, role="user") if message.role == "system" else message


def _joined(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))
