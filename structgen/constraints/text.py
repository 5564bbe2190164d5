"""The constraints whose answer is plain text: a regex, rules on words, choices, or a grammar."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from structgen.compiler.gbnf.tree import NEVER, ROOT, Grammar, RuleBuilder, Token, trie
from structgen.constraints.constraint import (
    CompiledGrammar,
    Constraint,
    WordRules,
    raise_if_invalid,
)
from structgen.errors import ConstraintError
from structgen.text.charset import ANY
from structgen.text.exact_json import Json


class TextConstraint(Constraint):
    """A constraint under which an answer's value is its text."""

    def parse(self, text: str, *, turn: int = 0) -> str:
        raise_if_invalid([f"The answer {problem}" for problem in self._problems(text)])
        return text

    @abstractmethod
    def _problems(self, text: str) -> list[str]:
        """List what is wrong with the text, each as a predicate such as "is too long"."""


@dataclass(frozen=True, eq=False)
class RegexConstraint(TextConstraint):
    """The whole answer matches a regular expression."""

    kind = "regex"
    pattern: str = field()

    def to_json(self) -> Json:
        return {"regex": self.pattern}

    def _compile(self) -> CompiledGrammar:
        return _compile_text(self.pattern, WordRules())

    def _problems(self, text: str) -> list[str]:
        return _pattern_problems(self.pattern, text)


@dataclass(frozen=True, eq=False)
class WordsConstraint(TextConstraint):
    """The answer keeps to rules on its words, and matches the pattern if there is one."""

    kind = "words"
    words: WordRules
    pattern: str | None

    def to_json(self) -> Json:
        return {"words": {**self.words._asdict(), "pattern": self.pattern}}

    @property
    def needs_steering(self) -> bool:
        return self.words != WordRules()

    def _compile(self) -> CompiledGrammar:
        return _compile_text(self.pattern, self.words)

    def _problems(self, text: str) -> list[str]:
        from structgen.validation import word_problems

        return _pattern_problems(self.pattern, text) + word_problems(text, *self.words)


@dataclass(frozen=True, eq=False)
class ChoicesConstraint(TextConstraint):
    """The answer is exactly one of some texts, each of which may have a description."""

    kind = "choices"
    choices: tuple[str, ...]
    descriptions: Mapping[str, str] = field(default_factory=dict)

    def to_json(self) -> Json:
        described = {"descriptions": self.descriptions} if self.descriptions else {}
        return {"choices": self.choices, **described}

    def _compile(self) -> CompiledGrammar:
        if not self.choices:
            raise ConstraintError("There are no choices.", hint="Give at least one.")
        for text in self.choices:
            if "\0" in text or not (text.isascii() or all(each in ANY for each in text)):
                raise ConstraintError(
                    f"The choice {text!a} has a character that no model can write.",
                    hint="Check the encoding of the file or terminal that it came from.",
                )
        builder = RuleBuilder()
        builder.rules[ROOT] = trie(self.choices, builder, "choice")
        return CompiledGrammar(builder.rules, {})

    def _problems(self, text: str) -> list[str]:
        return [] if text in self.choices else ["is none of the choices"]


@dataclass(frozen=True, eq=False)
class GrammarConstraint(TextConstraint):
    """The answer is a sentence of a GBNF grammar, whose text is `written`."""

    kind = "grammar"
    written: str = field(repr=False)

    def to_json(self) -> Json:
        return {"grammar": self.written}

    @cached_property
    def names_tokens(self) -> bool:
        from structgen.compiler.gbnf.analysis import nodes

        return any(isinstance(node, Token) for body in self.rules.values() for node in nodes(body))

    @cached_property
    def _rules_as_written(self) -> Grammar:
        from structgen.compiler.gbnf.parse import parse_gbnf

        return parse_gbnf(self.written)

    def _compile(self) -> CompiledGrammar:
        from structgen.compiler.gbnf.parse import parse_gbnf
        from structgen.compiler.gbnf.passes import prepare

        return CompiledGrammar(prepare(parse_gbnf(self.written)), {})

    def _problems(self, text: str) -> list[str]:
        from structgen.compiler.gbnf.match import mismatch
        from structgen.compiler.gbnf.quoting import place

        # Only a model's vocabulary says which text a token is, so llama.cpp's check has to do.
        found = None if self.names_tokens else mismatch(self._rules_as_written, text)
        return [f"leaves the grammar at {place(text, found.offset)}"] if found else []


def _compile_text(pattern: str | None, words: WordRules) -> CompiledGrammar:
    """Compile the texts that both match the pattern and keep to the rules on words."""
    from structgen.compiler.automata.phrases import phrase_language
    from structgen.compiler.regex.compiler import compile_regex

    language, unenforced = phrase_language(*words), {}
    if pattern is not None:
        compiled = compile_regex(pattern, search=False)
        language &= compiled.language
        unenforced = {"": compiled.inexact} if compiled.inexact else {}
    builder = RuleBuilder()
    builder.rules[ROOT] = language.to_expr(builder, "text")
    if builder.rules[ROOT] != NEVER:
        return CompiledGrammar(builder.rules, unenforced)
    if words == WordRules():
        raise ConstraintError(f"No text matches the pattern {pattern}.", hint="Loosen it.")
    raise ConstraintError(
        f"No text keeps to all the rules on its words{' and the pattern' if pattern else ''}.",
        hint="Look for a phrase that is both required and banned, or too few words allowed.",
    )


def _pattern_problems(pattern: str | None, text: str) -> list[str]:
    from structgen.validation import full_match

    return [] if pattern is None or full_match(pattern, text) else [f"must match {pattern}"]
