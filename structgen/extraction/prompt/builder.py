"""Building a task's prompts. What all documents share comes first, so that it is read once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.compiler.jsonschema.sketch import choices_by_field
from structgen.constraints.tools.calls import turn_of
from structgen.engine.protocol import Message, Prompt
from structgen.extraction.assist.demonstration import Demonstration, demonstration_for
from structgen.extraction.assist.nulls import branch_for, has_independent_keys, with_every_key
from structgen.extraction.prompt import templates
from structgen.extraction.prompt.conversations import arranged
from structgen.extraction.task import Task
from structgen.text import exact_json
from structgen.text.exact_json import Json


class PromptBuilder:
    """Builds the prompts of one task.

    Where `document` is None, the task's prompt is the text, and there is no instruction.
    """

    _subject, _label = "the text", "Text:\n"

    def __init__(self, task: Task, *, demonstrates: bool = True) -> None:
        self.task = task
        constraint = None if task.raw else task.constraint
        shown = demonstration_for(task) if demonstrates else None
        self._demonstrated = (
            shown and constraint and _demonstrated(shown, task, constraint.expected)
        )
        self._form = templates.answer_format(constraint)
        self._worded = cache(partial(templates.system_and_lead, constraint))
        self._examples = [(example.text, self._shown(example.gold)) for example in task.examples]
        self.after_thinking = f"Now give the final answer. {self._form}".strip()

    def text_of(self, document: str | None) -> str:
        return self.task.prompt if document is None else document

    def source_text(self, document: str | None) -> str:
        """Return all that an answer may rest on. The document is first, since spans count in it."""
        return _joined(self.text_of(document), *(each.content for each in self.task.messages))

    def asking(self, document: str | None) -> Prompt:
        """Build the prompt that asks for the answer."""
        return self._prompt(document, thinks_aloud=False)

    def first(self, document: str | None, *, has_block: bool) -> Prompt:
        """Build the first prompt: for the reasoning if there is to be any, else for the answer."""
        if not self.task.think:
            return self.asking(document)
        if has_block:
            return replace(self.asking(document), thought="")
        return self._prompt(document, thinks_aloud=True)

    def _prompt(self, document: str | None, *, thinks_aloud: bool) -> Prompt:
        task, text = self.task, self.text_of(document)
        instruction = "" if document is None else task.prompt
        if task.specialist:  # It was taught on the text alone.
            return Prompt(arranged([], [], task.messages, [text]).messages)
        if task.raw:
            lead = f"{instruction}\n\n" if instruction else ""
            users_own = text if document is None else lead
            return Prompt((Message("user", lead + text),), len(users_own), raw=True)
        if task.messages or (task.constraint and task.constraint.tools):
            return self._conversation(instruction, text, thinks_aloud=thinks_aloud)
        if thinks_aloud:  # Examples would teach the model to answer at once.
            return _dialogue(task.system, _joined(instruction, templates.THINK_ALOUD), "", [], text)
        if self._demonstrated and document is not None:
            system, before, lead = self._demonstrated
            return _dialogue(system, lead, self._label, [], text, before)
        system, lead = self._worded(None if task.prompt else self._subject)
        lead = _joined(instruction, lead)
        label = self._label if lead and document is not None else ""
        return _dialogue(_joined(task.system, system), lead, label, self._examples, text)

    def _conversation(self, instruction: str, text: str, *, thinks_aloud: bool) -> Prompt:
        task, shown = self.task, []
        form = templates.THINK_ALOUD if thinks_aloud else self._form
        for example, gold in () if thinks_aloud else self._examples:
            shown += [Message("user", example), Message("assistant", gold)]
        if tools := task.constraint and task.constraint.tools:
            standing, last = [task.system, tools.briefing, instruction], [text, form]
        else:
            standing, last = [task.system], [instruction, form, text]
        return arranged(standing, shown, task.messages, last)

    def _shown(self, gold: Json) -> str:
        constraint = self.task.constraint
        if constraint is None or not constraint.is_json:
            return str(gold)
        if constraint.tools:
            return exact_json.dumps(turn_of(gold).written())
        expected, ordered = constraint.expected, in_key_order(gold, constraint.expected)
        if (
            self.task.assist
            and isinstance(ordered, dict)
            and has_independent_keys(constraint.schema)
        ):
            ordered = {key: with_every_key(ordered[key], expected.at(key)) for key in ordered}
        return exact_json.dumps(ordered)


def _dialogue(
    system: str,
    lead: str,
    label: str,
    examples: Sequence[tuple[str, str]],
    text: str,
    before: Sequence[Message] = (),
) -> Prompt:
    """Lay out the turns. `lead` opens the first one, and `label` stands before each text."""
    turns = [Message("system", system)] if system else []
    turns += before
    lead += "\n\n" if lead else ""
    for example, gold in examples:
        turns += Message("user", lead + label + example), Message("assistant", gold)
        lead = ""
    turns += [Message("user", lead + label + text)]
    return Prompt(tuple(turns), sum(len(turn.content) for turn in turns) - len(text))


def _demonstrated(
    shown: Demonstration, task: Task, expected: Expectation
) -> tuple[str, Sequence[Message], str]:
    """Return the system message, the demonstration's turns, and the task's request after them."""
    subject, label = PromptBuilder._subject, PromptBuilder._label
    options = [*choices_by_field(shown.expected), *choices_by_field(expected)]
    system = _joined(task.system, templates.schema_system(options, omits=True))
    examples = [(each.text, exact_json.dumps(each.gold)) for each in shown.examples]
    turns = _dialogue(
        "", templates.schema_lead(shown.expected, subject, omits=True), label, examples, ""
    )
    lead = templates.schema_lead(expected, None if task.prompt else subject, omits=True)
    return system, turns.messages[:-1], _joined(task.prompt, lead)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def in_key_order(value: Json, expected: Expectation) -> Json:
    """Return the value with its keys in the order in which the grammar has them."""
    if isinstance(value, list):
        return [in_key_order(item, expected.at(index)) for index, item in enumerate(value)]
    if isinstance(value, dict):
        expected = branch_for(value, expected)
        keys = dict.fromkeys([*expected.keys, *value])
        return {key: in_key_order(value[key], expected.at(key)) for key in keys if key in value}
    return value
