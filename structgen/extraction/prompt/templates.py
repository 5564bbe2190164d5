"""Prompt templates that describe a constraint. A grammar itself tells the model nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.compiler.jsonschema.sketch import choices_by_field, sketch

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

THINK_ALOUD = "Think step by step."

_LONGEST_LIST = 6000  # Characters of choices or of GBNF; more would crowd out the document.


def answer_format(constraint: "Constraint | None") -> str:
    """Return the whole description of the constraint as one block of prompt text."""
    if constraint is None or constraint.tools:  # Tools are told of in the system message.
        return ""
    if constraint.is_json:
        return f"Answer with {sketch(constraint.expected)}"
    return "\n".join(_rules_of_text(constraint))


def system_and_lead(constraint: "Constraint | None", subject: str | None) -> tuple[str, str]:
    """Return the system message and the start of the first user turn.

    `subject` names the document where the user has given no instruction. A small model that finds
    a field's options beside its name takes the first of them, so they go in the system message.
    """
    if constraint is None or not constraint.is_json:
        is_sorting = subject and constraint and constraint.choices
        return (
            "",
            f"Classify {subject}. {answer_format(constraint)}"
            if is_sorting
            else answer_format(constraint),
        )
    expected = constraint.expected
    return schema_system(choices_by_field(expected), omits=False), schema_lead(expected, subject)


def schema_system(options: Sequence[str], *, omits: bool) -> str:
    """Return the system message for a schema, which is empty if there is nothing to say."""
    sentences = ["A field is left out if the text does not give it."] * omits
    sentences += ["\n".join(["The possible values are:", *options])] if options else []
    return " ".join(["You answer in JSON.", *sentences]) if sentences else ""


def schema_lead(expected: Expectation, subject: str | None, *, omits: bool = False) -> str:
    """Return the request for a schema's fields.

    With `omits` the system message says that any may be left out. Saying so again beside each
    field makes a small model's probabilities follow the mark and not the document.
    """
    verb = f"Extract the information from {subject} as" if subject else "Answer with"
    return f"{verb} {sketch(expected, with_choices=False, marks_absence=not omits)}"


def _rules_of_text(constraint: "Constraint") -> list[str]:
    rules = []
    if constraint.choices and len(listed := "\n".join(constraint.choices)) <= _LONGEST_LIST:
        rules.append(f"Answer with one of these:\n{listed}")
    if constraint.descriptions:
        meanings = (f"{choice} = {text}" for choice, text in constraint.descriptions.items())
        rules.append("\n".join(["What they mean:", *meanings]))
    if constraint.written and len(constraint.written) <= _LONGEST_LIST:
        rules.append(f"Answer with only a text of this grammar:\n{constraint.written.strip()}")
    if constraint.pattern is not None:
        rules.append(f"Answer with only a text that matches this pattern: {constraint.pattern}")
    must_say, never_say, max_words = constraint.words
    if must_say:
        rules.append(f"Use these words: {', '.join(must_say)}.")
    if never_say:
        rules.append(f"Do not use these words: {', '.join(never_say)}.")
    if max_words:
        rules.append(f"Use at most {max_words} words.")
    return rules
