"""Points a caret at where a text fails its constraint, and says what could stand there."""

import json
import re
from dataclasses import replace

from structgen.compiler.gbnf.match import Mismatch, mismatch
from structgen.compiler.gbnf.quoting import bracketed, excerpt, place, quoted
from structgen.constraints.constraint import Constraint
from structgen.constraints.text import WordsConstraint
from structgen.errors import InvalidAnswerError
from structgen.text import exact_json
from structgen.text.charset import CharSet
from structgen.text.json_spans import value_spans
from structgen.validation import Validator

_STRING = r'"(?:[^"\\]|\\.?)*+"?'
_JSON_WORD = re.compile(rf'{_STRING}|[^ \t\r\n"{{}}\[\],:]+|[^ \t\r\n]', re.DOTALL)
_MARKS = tuple("{}[],:")
_SPACE = CharSet.of(" \t\r\n")
_LONGEST_CLASS = 80


def explain(constraint: Constraint, text: str, refusal: InvalidAnswerError) -> InvalidAnswerError:
    """Add a caret to the error that `constraint.parse` raised for `text`, where one fits."""
    if constraint.tools:
        return refusal  # The text is in the delivered form, which is not the grammar's.
    if constraint.is_json:
        return _explain_json(constraint, text, refusal)
    if not (found := mismatch(constraint.rules, text)):
        return refusal
    reason = (
        refusal.message if isinstance(constraint, WordsConstraint) else _expectation(found, text)
    )
    return _fault(text, found.offset, reason)


def _explain_json(
    constraint: Constraint, text: str, refusal: InvalidAnswerError
) -> InvalidAnswerError:
    """Locate a fault in JSON by the validator: the grammar also stops at keys out of order."""
    found = _mismatch_but_for_space(constraint, text)
    try:
        problems = Validator(constraint.schema, constraint.base).problems(exact_json.loads(text))
    except json.JSONDecodeError as error:
        if found and found.offset >= error.pos:
            return _fault(text, found.offset, _expectation(found, text))
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        return _fault(text, error.pos, f"This is not JSON: {reason[0].lower()}{reason[1:]}.")
    except (ValueError, InvalidAnswerError):
        return refusal
    if not (span := _first_value(text, {problem.pointer for problem in problems})):
        return refusal
    if found and (found.offset in span or text.startswith(("}", "]"), found.offset)):
        return _fault(text, found.offset, f"{_expectation(found, text)}\n{refusal.message}")
    return _fault(text, span.start, refusal.message)


def _mismatch_but_for_space(constraint: Constraint, text: str) -> Mismatch | None:
    """Match the text without its whitespace, which the grammar bounds and JSON does not."""
    kept: list[int] = []
    for word in _JSON_WORD.finditer(text):
        apart = kept and kept[-1] + 1 < word.start()
        if apart and word[0] not in _MARKS and text[kept[-1]] not in _MARKS:
            kept.append(kept[-1] + 1)  # `1 2` must not become `12`.
        kept.extend(range(*word.span()))
    if not (found := mismatch(constraint.rules, "".join(text[at] for at in kept))):
        return None
    found = replace(found, offset=kept[found.offset] if found.offset < len(kept) else len(text))
    if "\n" not in found.expected:
        return found
    others = tuple(each for each in found.continuations if each[0] not in _SPACE)
    return replace(found, expected=found.expected - _SPACE, continuations=others)


def _first_value(text: str, pointers: set[str]) -> range | None:
    """Find the offsets of the first value at any of `pointers`, or of a container's bracket."""
    for leaf in value_spans(text):
        for depth in range(len(leaf.path)):
            if exact_json.pointer(leaf.path[:depth]) in pointers:
                words = _JSON_WORD.finditer(text, 0, leaf.start)
                start = [word.start() for word in words if word[0] in "{["][depth - len(leaf.path)]
                return range(start, start + 1)
        if leaf.pointer in pointers:
            return range(leaf.start, leaf.end + 1)
    return None


def _expectation(found: Mismatch, text: str) -> str:
    options = [_shown(each) for each in found.continuations]
    if not options and found.expected:
        options = [_any_of(found.expected)]
    if found.may_end:
        options.append("the end of the text")
    listed = " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))
    actual = _shown(text[found.offset]) if found.offset < len(text) else "the end of the text"
    return f"Expected {listed or 'a space'}, but found {actual}."


def _shown(text: str) -> str:
    return f"'{text}'" if '"' in text and text.isprintable() else quoted(text)


def _any_of(members: CharSet) -> str:
    if len(others := ~members) < len(members):
        return f"any character but {_class(others)}" if others else "any character"
    return f"one of {_class(members)}"


def _class(members: CharSet) -> str:
    text = bracketed(members)
    return text if len(text) <= _LONGEST_CLASS else f"{text[:_LONGEST_CLASS]}…]"


def _fault(text: str, offset: int, reason: str) -> InvalidAnswerError:
    message = f"The text fails at {place(text, offset)}.\n{excerpt(text, offset)}"
    return InvalidAnswerError(message, hint=reason)
