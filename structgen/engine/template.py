"""Renders a model's Jinja chat template, with thinking off unless it is asked for."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from structgen.engine.protocol import THINK_CLOSE, THINK_OPEN, Message
from structgen.errors import ModelError, option

_PLAIN = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n\n{% endfor %}"
    "Assistant:{{ '\n' }}"
)
_PROBE = "structgen probe"
_GENERATION_TAG = re.compile(r"\{%(-?)\s*((?:end)?generation)\s*(-?)%\}")
_AS_IF = {"generation": "if true", "endgeneration": "endif"}


class ChatTemplate:
    """A model's chat template. A model that has none gets its turns under plain headings."""

    def __init__(self, source: str | None, token_names: Mapping[str, str]) -> None:
        self.starts_with_space = False
        self.can_think = source is not None and THINK_CLOSE in source
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= {"raise_exception": _refuse, "strftime_now": _now, **token_names}
        try:
            self._template = environment.from_string(_without_training_tags(source or _PLAIN))
        except jinja2.TemplateError as error:
            self._fault: Exception | None = error
        else:
            self._fault = None
            self._takes_parts = not self._shows("user", as_parts=False)
            self._takes_system = self._shows("system", as_parts=self._takes_parts)
            self.starts_with_space = self._starts_with_space()

    def render(self, messages: Sequence[Message], thought: str | None = None) -> str:
        """Return the text up to where the answer starts. See `Prompt` for `thought`."""
        try:
            if self._fault:
                raise self._fault
            turns = messages if self._takes_system else _fold_system(messages)
            text = self._render(turns, self._takes_parts, thinking=thought is not None)
        except Exception as error:  # A template is a program, and can fail in any way.
            raise ModelError(
                f"The model's chat template fails on this conversation: {error}.",
                hint=f"Use a chat model, or {option('raw')} to leave the template out.",
            ) from error
        return _with_thought(text, thought)

    def _render(self, messages: Sequence[Message], as_parts: bool, *, thinking: bool) -> str:
        turns = [
            {
                "role": m.role,
                "content": [{"type": "text", "text": m.content}] if as_parts else m.content,
            }
            for m in messages
        ]
        return self._template.render(
            messages=turns, add_generation_prompt=True, enable_thinking=thinking
        )

    def _starts_with_space(self) -> bool:
        """Whether the model itself writes the space in `Assistant: Yes`."""
        question = [Message("user", "?")]
        try:
            answered = self.render([*question, Message("assistant", _PROBE), *question])
            return answered.startswith(f"{self.render(question)} {_PROBE}")
        except ModelError:
            return False

    def _shows(self, role: str, *, as_parts: bool) -> bool:
        """Whether a message in this role reaches the text. A template may fail on it or drop it."""
        turns = [Message(role, _PROBE)] + [Message("user", "?")] * (role != "user")
        try:
            return _PROBE in self._render(turns, as_parts, thinking=False)
        except Exception:
            return False


def _with_thought(text: str, thought: str | None) -> str:
    is_open = text.rstrip().endswith(THINK_OPEN)
    if thought is None:
        return f"{text}\n{THINK_CLOSE}\n\n" if is_open else text
    opened = text if is_open else f"{text}{THINK_OPEN}\n"
    return f"{opened}{thought}\n{THINK_CLOSE}\n\n" if thought else opened


def _fold_system(messages: Sequence[Message]) -> Sequence[Message]:
    """Move a system message into the first user turn, for a template with no system role."""
    if len(messages) < 2 or messages[0].role != "system":
        return messages
    system, first, *rest = messages
    return [Message(first.role, f"{system.content}\n\n{first.content}"), *rest]


def _without_training_tags(source: str) -> str:
    """Neutralise the `generation` tag, which marks text for trainers and is unknown to Jinja."""
    return _GENERATION_TAG.sub(lambda tag: f"{{%{tag[1]} {_AS_IF[tag[2]]} {tag[3]}%}}", source)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
