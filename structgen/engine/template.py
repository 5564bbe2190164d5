"""Renders a model's Jinja chat template up to where its answer, or its reasoning, starts."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from structgen.engine.protocol import THINK_CLOSE, THINK_OPEN, Message
from structgen.errors import ModelError, option

_PLAIN = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{{ '\n' }}{% endif %}"
)
_GENERATION_TAG = re.compile(r"\{%(-?)\s*((?:end)?generation)\s*(-?)%\}")
_AS_IF = {"generation": "if true", "endgeneration": "endif"}

_QUESTION, _THOUGHT, _ANSWER = "probe-question", "probe-thought", "probe-answer"
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_TAG = re.compile(r"<[^<>\n]+>|\[[^\[\]\n]+\]")
_TAG_OR_CHARACTER = re.compile(f"{_TAG.pattern}|.", re.DOTALL)

_Turn = dict[str, object]


@dataclass(frozen=True)
class _ThinkingBlock:
    """How a template frames reasoning.

    The block is opened by taking `remove` off the end of the generation prompt and adding
    `opening`. `closing` is all that stands between the reasoning and the answer.
    """

    opening: str
    closing: str
    remove: str = ""

    @property
    def end_tag(self) -> str:
        found = _TAG.search(self.closing)
        return found[0] if found else self.closing.strip()


class ChatTemplate:
    """A model's chat template. A model that has none gets its turns under plain headings.

    A template's generation prompt may stop short of the answer: in a header that the model would
    complete, or in an open thinking block. A grammar lets the model write neither. So the rest is
    learned by rendering a finished turn of the assistant's, and seeing what stands before its text.
    """

    def __init__(self, source: str | None, token_names: Mapping[str, str]) -> None:
        self._source = source or _PLAIN
        self._environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._environment.filters["tojson"] = _to_json
        self._environment.globals |= {"raise_exception": _refuse, "strftime_now": _now}
        self._environment.globals |= token_names

    def render(self, messages: Sequence[Message], thought: str | None = None) -> str:
        """Return the text up to where the answer starts. See `Prompt` for `thought`."""
        try:
            turns = messages if self._takes_system else _fold_system(messages)
            text = self._render([self._turn(m.role, m.content) for m in turns], thought is not None)
        except Exception as error:  # A template is a program, and can fail in any way.
            raise ModelError(
                f"The model's chat template fails on this conversation: {error}.",
                hint=f"Use a chat model, or {option('raw')} to leave the template out.",
            ) from error
        if thought is None:
            return text if self.starts_with_space else text + self._answer_header
        block = self._block or _ThinkingBlock(f"{THINK_OPEN}\n", f"\n{THINK_CLOSE}\n\n")
        opened = text.removesuffix(block.remove) + block.opening
        return opened + thought + block.closing if thought else opened

    @property
    def can_think(self) -> bool:
        return self._block is not None

    @property
    def thought_end(self) -> str:
        """The tag with which the model ends its reasoning."""
        return self._block.end_tag if self._block else THINK_CLOSE

    @property
    def starts_with_space(self) -> bool:
        """Whether the model itself writes the space in `Assistant: Yes`."""
        return self._answer_header == " "

    @cached_property
    def after_answer(self) -> str:
        """What follows the text of a finished answer, such as `<|im_end|>`."""
        return self._finished_turn.partition(_ANSWER)[2]

    @cached_property
    def _answer_header(self) -> str:
        """What must be added to the generation prompt, with thinking off, to reach the answer."""
        prompt = self._tail(thinking=False)
        before, is_shown, _ = self._finished_turn.partition(_ANSWER)
        if is_shown and before.startswith(prompt) and not before.rstrip().endswith(THINK_OPEN):
            return before.removeprefix(prompt)
        # The generation prompt has a thinking block that a finished turn does not show the end of.
        if self._block and self._block.end_tag not in prompt:
            return self._block.closing
        return self._after_block(prompt)

    @cached_property
    def _block(self) -> _ThinkingBlock | None:
        """The thinking block, from the most direct evidence that the template gives of one."""
        prompt = self._tail(thinking=True)
        for reasoning in (
            dict.fromkeys(_REASONING_KEYS, _THOUGHT),
            {"content": [{"type": "thinking", "thinking": _THOUGHT}, _text_part(_ANSWER)]},
        ):
            turn = self._tail(self._turn("assistant", _ANSWER) | reasoning, thinking=True)
            before, _, rest = turn.partition(_THOUGHT)
            closing, is_shown, _ = rest.partition(_ANSWER)
            # A template that knows no parts prints the list itself, quotation marks and all.
            if is_shown and _TAG.search(closing) and "'type'" not in closing:
                if before.startswith(prompt):
                    return _ThinkingBlock(before.removeprefix(prompt), closing)
                return _ThinkingBlock("", closing, remove=closing)
        if THINK_CLOSE in self._source:
            is_open = prompt.rstrip().endswith(THINK_OPEN)
            return _ThinkingBlock("" if is_open else f"{THINK_OPEN}\n", f"\n{THINK_CLOSE}\n\n")
        # With thinking off, Gemma 4 adds an empty block, which shows both of its ends.
        off = self._tail(thinking=False)
        tags = list(_TAG.finditer(off, len(prompt))) if off.startswith(prompt) else []
        if len(tags) > 1:
            end = tags[-1].start()
            return _ThinkingBlock(off[len(prompt) : end], off[end:] + self._after_block(off))
        return None

    def _after_block(self, prompt: str) -> str:
        """Return the part of a finished turn's header that a prompt with a closed block lacks."""
        before, is_shown, _ = self._finished_turn.partition(_ANSWER)
        own = before[_common_tags(before, prompt) :] if is_shown else ""
        return "" if not own.strip() or own in prompt else own

    @cached_property
    def _finished_turn(self) -> str:
        return self._tail(self._turn("assistant", _ANSWER), thinking=False)

    def _tail(self, answer: _Turn | None = None, *, thinking: bool) -> str:
        """Render a question with its answer, or else the generation prompt, and return the end."""
        turns = [self._turn("user", _QUESTION), *filter(None, [answer])]
        _, is_shown, tail = self._try(turns, thinking, go_on=not answer).rpartition(_QUESTION)
        return tail if is_shown else ""

    @cached_property
    def _takes_parts(self) -> bool:
        """Whether a message's content must be a list of parts, as for many models with vision."""
        return _QUESTION not in self._try([{"role": "user", "content": _QUESTION}])

    @cached_property
    def _takes_system(self) -> bool:
        """Whether a system message reaches the text. A template may fail on it or drop it."""
        return _QUESTION in self._try([self._turn("system", _QUESTION), self._turn("user", "?")])

    @cached_property
    def _needs_reasoning(self) -> bool:
        """Whether the template refuses an assistant's turn that has no reasoning, even empty."""
        turns = [self._turn("user", _QUESTION), self._turn("user", _ANSWER) | {"role": "assistant"}]
        return _ANSWER not in self._try(turns)

    def _turn(self, role: str, text: str) -> _Turn:
        turn: _Turn = {"role": role, "content": [_text_part(text)] if self._takes_parts else text}
        if role == "assistant" and self._needs_reasoning:
            turn |= dict.fromkeys(_REASONING_KEYS, "")
        return turn

    def _try(self, turns: list[_Turn], thinking: bool = False, *, go_on: bool = True) -> str:
        try:
            return self._render(turns, thinking, go_on=go_on)
        except Exception:
            return ""

    def _render(self, turns: list[_Turn], thinking: bool, *, go_on: bool = True) -> str:
        return self._template.render(
            messages=turns, add_generation_prompt=go_on, enable_thinking=thinking
        )

    @cached_property
    def _template(self) -> jinja2.Template:
        return self._environment.from_string(_without_training_tags(self._source))


def _common_tags(first: str, second: str) -> int:
    """Return the length of the common prefix, where a tag counts only if it is common whole."""
    pairs = zip(_TAG_OR_CHARACTER.finditer(first), _TAG_OR_CHARACTER.finditer(second), strict=False)
    different = (one.start() for one, other in pairs if one[0] != other[0])
    return next(different, min(len(first), len(second)))


def _text_part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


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
