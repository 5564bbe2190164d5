"""What the model is told. All that documents share comes first, so that it is read once."""

from dataclasses import replace
from typing import TYPE_CHECKING

from structgen.engine.protocol import Message, Prompt
from structgen.extraction.conversations import arranged
from structgen.extraction.task import Task
from structgen.schema.expectations import Expectation
from structgen.schema.sketch import sketch
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.tools.shapes import turn_of

if TYPE_CHECKING:
    from structgen.constraint import Constraint

_LONGEST_LIST = 6000  # Characters of choices or of GBNF; more would crowd out the document.


class Prompter:
    """Where `document` is None, the task's prompt is the text, and there is no instruction."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._form = "" if task.raw else _form(task.constraint)
        self._examples = [(example.text, self._shown(example.gold)) for example in task.examples]
        self.after_thinking = f"Now give the final answer. {self._form}".strip()

    def text_of(self, document: str | None) -> str:
        return self.task.prompt if document is None else document

    def ground_of(self, document: str | None) -> str:
        """What an answer may rest on. The text is first, so that a span counts from its start."""
        said = [self.text_of(document), *(message.content for message in self.task.messages)]
        return "\n\n".join(filter(None, said))

    def asking(self, document: str | None) -> Prompt:
        return self._prompt(document, self._form, with_examples=True)

    def first(self, document: str | None, *, has_block: bool) -> Prompt:
        """Asks for the reasoning, if there is to be any, and else for the answer."""
        if not self.task.think:
            return self.asking(document)
        if has_block:
            return replace(self.asking(document), thought="")
        # Examples would teach the model to answer at once.
        return self._prompt(document, "Think step by step.", with_examples=False)

    def _prompt(self, document: str | None, form: str, *, with_examples: bool) -> Prompt:
        task, text = self.task, self.text_of(document)
        instruction = "" if document is None else task.prompt
        if task.raw:
            lead = f"{instruction}\n\n" if instruction else ""
            users_own = text if document is None else lead
            return Prompt((Message("user", lead + text),), len(users_own), raw=True)
        if task.messages or (task.constraint and task.constraint.tools):
            return self._conversation(instruction, form, text, with_examples=with_examples)
        lead = "".join(f"{part}\n\n" for part in (instruction, form) if part)
        turns = [Message("system", task.system)] if task.system else []
        for example, gold in self._examples if with_examples else ():
            turns += Message("user", lead + example), Message("assistant", gold)
            lead = ""
        turns += [Message("user", lead + text)]
        return Prompt(tuple(turns), sum(len(turn.content) for turn in turns) - len(text))

    def _conversation(
        self, instruction: str, form: str, text: str, *, with_examples: bool
    ) -> Prompt:
        task, shown = self.task, []
        for example, gold in self._examples if with_examples else ():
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
        expected = Expectation.of(constraint.schema, constraint.base)
        return exact_json.dumps(_in_key_order(gold, expected))


def _in_key_order(value: Json, expected: Expectation) -> Json:
    if isinstance(value, list):
        return [_in_key_order(item, expected.at(index)) for index, item in enumerate(value)]
    if isinstance(value, dict):
        keys = dict.fromkeys([*expected.keys, *value])
        return {key: _in_key_order(value[key], expected.at(key)) for key in keys if key in value}
    return value


def _form(constraint: "Constraint | None") -> str:
    """The grammar only masks, so the model has to be told what it is to write."""
    if constraint is None or constraint.tools:  # Tools are told of in the system message.
        return ""
    if constraint.is_json:
        return f"Answer with {sketch(constraint.schema, constraint.base)}"
    rules = []
    if constraint.choices and len(listed := "\n".join(constraint.choices)) <= _LONGEST_LIST:
        rules.append(f"Answer with one of these:\n{listed}")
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
    return "\n".join(rules)
