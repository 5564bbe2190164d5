"""What an answer must satisfy, as one value that prints and tests with no model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from structgen.compiler.gbnf.printer import to_gbnf
from structgen.compiler.gbnf.tree import NEVER, ROOT, Grammar, RuleBuilder, Token, trie
from structgen.errors import ConstraintError, InvalidAnswerError
from structgen.text import exact_json
from structgen.text.charset import ANY
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.compiler import SchemaCompiler
    from structgen.compiler.jsonschema.expectations import Expectation
    from structgen.compiler.jsonschema.explanation import Explanation
    from structgen.compiler.jsonschema.verbatim import VerbatimSource
    from structgen.constraints.tools.toolbox import Toolbox
    from structgen.validation.validator import ClassCheck

_MOST_PROBLEMS = 5


class WordRules(NamedTuple):
    must_say: tuple[str, ...] = ()
    never_say: tuple[str, ...] = ()
    max_words: int | None = None


@dataclass(frozen=True, eq=False)
class Constraint:
    """Build one with a `from_` method, each of which raises ConstraintError.

    `gbnf` admits nothing invalid but for `unenforced`, which gives a reason by JSON Pointer (or
    by "", for a pattern) for each thing that only `parse` checks. With `tools`, `schema` is that of
    what the model writes.
    """

    kind: Literal["schema", "regex", "choices", "grammar", "words"]
    rules: Grammar = field(repr=False)
    unenforced: Mapping[str, str] = field(default_factory=dict)
    schema: Json = None
    faithful: bool = False
    base: Path | None = None
    pattern: str | None = None
    choices: tuple[str, ...] = ()
    words: WordRules = WordRules()  # noqa: RUF009
    written: str | None = field(default=None, repr=False)
    tools: Toolbox | None = field(default=None, repr=False)
    class_check: ClassCheck | None = None
    gbnf: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "gbnf", to_gbnf(self.rules))

    @classmethod
    def from_schema(
        cls, schema: Json, *, faithful: bool = False, base: Path | None = None
    ) -> Constraint:
        """`base` is the schema's own file, for references to those beside it.

        With `faithful`, every valid value is admitted, undeclared keys and long numbers included.
        """
        from structgen.compiler.jsonschema.compiler import SchemaCompiler

        compiler = SchemaCompiler(schema, base, faithful=faithful)
        rules, verdicts = compiler.compiled
        return cls("schema", rules, verdicts.unenforced, schema, faithful, base)._sharing(compiler)

    @classmethod
    def from_model(
        cls, model_class: type, *, many: bool = False, faithful: bool = False
    ) -> Constraint:
        """A Pydantic class, or with `many` a list of it. Its validators are part of the check."""
        from structgen.constraints.sources.argument import schema_of
        from structgen.constraints.sources.envelopes import list_of
        from structgen.validation.validator import ClassCheck

        schema = list_of(schema_of(model_class)) if many else schema_of(model_class)
        plain = cls.from_schema(schema, faithful=faithful)
        return replace(plain, class_check=ClassCheck(model_class, many))._sharing(plain._compiler)

    @classmethod
    def from_tools(
        cls,
        tools: Json,
        *,
        choice: str = "auto",
        allow: Iterable[str] = (),
        format: str = "openai",
        max_calls: int = 8,
        faithful: bool = False,
        base: Path | None = None,
    ) -> Constraint:
        """An OpenAI tool list or an MCP `tools/list` result. `allow` has globs of names."""
        from structgen.constraints.tools.listing import read_tools
        from structgen.constraints.tools.toolbox import Toolbox

        toolbox = Toolbox(read_tools(tools), choice, _texts(allow), format, max_calls, base)
        plain = cls.from_schema(toolbox.schema(), faithful=faithful, base=base)
        return replace(plain, tools=toolbox)._sharing(plain._compiler)

    @classmethod
    def from_regex(cls, pattern: str) -> Constraint:
        """The whole answer matches."""
        return cls("regex", *_text_rules(pattern, WordRules()), pattern=pattern)

    @classmethod
    def from_words(
        cls,
        must_say: Sequence[str] = (),
        never_say: Sequence[str] = (),
        max_words: int | None = None,
        pattern: str | None = None,
    ) -> Constraint:
        """Free text, or text that matches `pattern`, under rules on its words."""
        words = WordRules(_texts(must_say), _texts(never_say), max_words)
        return cls("words", *_text_rules(pattern, words), pattern=pattern, words=words)

    @classmethod
    def from_choices(cls, choices: Iterable[str]) -> Constraint:
        if not (distinct := _texts(choices)):
            raise ConstraintError("There are no choices.", hint="Give at least one.")
        for text in distinct:
            if "\0" in text or not (text.isascii() or all(each in ANY for each in text)):
                raise ConstraintError(
                    f"The choice {text!a} has a character that no model can write.",
                    hint="Check the encoding of the file or terminal that it came from.",
                )
        book = RuleBuilder()
        book.rules[ROOT] = trie(distinct, book, "choice")
        return cls("choices", book.rules, choices=distinct)

    @classmethod
    def from_gbnf(cls, text: str) -> Constraint:
        from structgen.compiler.gbnf.parse import parse_gbnf
        from structgen.compiler.gbnf.passes import prepare

        return cls("grammar", prepare(parse_gbnf(text)), written=text)

    def parse(self, text: str, *, turn: int = 0) -> Json:
        """The value of an answer, which is the text itself for all but a schema.

        Raises InvalidAnswerError unless it satisfies the constraint as that was given. With tools,
        the value is a message or MCP's calls, and each `turn` of a conversation gets other ids.
        """
        if self.kind != "schema":
            _refuse_for([f"The answer {problem}" for problem in self._text_problems(text)])
            return text
        from structgen.validation import Validator

        try:
            value = exact_json.loads(text)
        except ValueError as error:
            raise InvalidAnswerError(f"The answer is not JSON: {error}.") from None
        if self.tools:
            _refuse_for(list(self.tools.problems(value)))
            return self.tools.delivered(value, turn)
        _refuse_for([str(each) for each in Validator(self.schema, self.base).problems(value)])
        if self.class_check:
            self.class_check.instance(value)
        return value

    def admits(self, text: str) -> bool:
        try:
            self.parse(text)
        except InvalidAnswerError:
            return False
        return True

    def held_to(self, evidence: VerbatimSource) -> Constraint:
        """With its verbatim fields held to one document.

        Raises InvalidAnswerError, naming the field, if the document has nothing for a required one.
        """
        if self.kind != "schema" or not (evidence.everywhere or self.has_verbatim_fields):
            return self
        rules, verdicts = self._compiler.held_to(evidence)
        return replace(self, rules=rules, unenforced=verdicts.unenforced)._sharing(self._compiler)

    def explain(self) -> list[Explanation]:
        """What holds each part of the constraint: the grammar, or a check afterwards."""
        from structgen.compiler.jsonschema.explanation import Explanation, explain_keywords

        if self.kind == "schema":
            return explain_keywords(self._compiler.subschemas, self._compiler.compiled.verdicts)
        doubts = self.unenforced.items()
        later = [Explanation(at, "checked afterwards", why) for at, why in doubts]
        return later or [Explanation("", "in the grammar")]

    @property
    def is_json(self) -> bool:
        return self.kind == "schema"

    @cached_property
    def expected(self) -> Expectation:
        from structgen.compiler.jsonschema.expectations import Expectation

        return Expectation.of(self.schema, self.base)

    @cached_property
    def has_verbatim_fields(self) -> bool:
        subschemas = self._compiler.subschemas if self.kind == "schema" else ()
        return any(node.context.verbatim for node in subschemas)

    @cached_property
    def needs_steering(self) -> bool:
        """Whether rules on words are part of it, under which a mask alone gives poor text."""
        if self.kind == "schema":
            nodes = self._compiler.subschemas
            return any("x-must-say" in node or "x-never-say" in node for node in nodes)
        return self.words != WordRules()

    @cached_property
    def names_tokens(self) -> bool:
        """Whether it is a grammar that refers to a model's tokens, as `<think>` does."""
        from structgen.compiler.gbnf.analysis import nodes

        bodies = self.rules.values() if self.kind == "grammar" else ()
        return any(isinstance(node, Token) for body in bodies for node in nodes(body))

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is legal in a schema but unlikely to be meant."""
        return self._compiler.warnings if self.kind == "schema" else ()

    @cached_property
    def identity(self) -> Json:
        """What was asked for, which outlasts any change in how it is compiled."""
        if self.kind == "schema":
            asked = [self.schema, self.faithful, dict(sorted(self._compiler.files.items()))]
            asked += [self.tools.options()] if self.tools else []
            asked += [self.class_check.identity()] if self.class_check else []
        else:
            asked = [self.pattern, self.choices, self.words, self.written]
        return [self.kind, *asked]

    def __getstate__(self) -> dict[str, object]:
        rebuilt = ("_compiler", "expected")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    @cached_property
    def _compiler(self) -> SchemaCompiler:
        from structgen.compiler.jsonschema.compiler import SchemaCompiler

        return SchemaCompiler(self.schema, self.base, faithful=self.faithful)

    def _sharing(self, compiler: SchemaCompiler) -> Constraint:
        vars(self)["_compiler"] = compiler
        return self

    @cached_property
    def _rules_as_written(self) -> Grammar:
        from structgen.compiler.gbnf.parse import parse_gbnf

        return parse_gbnf(self.written or "")

    def _text_problems(self, text: str) -> list[str]:
        from structgen.compiler.gbnf.match import mismatch
        from structgen.compiler.gbnf.quoting import place
        from structgen.validation import full_match, word_problems

        if self.kind == "choices":
            return [] if text in self.choices else ["is none of the choices"]
        if self.kind == "grammar":
            # Only a model's vocabulary says which text a token is, so llama.cpp's word stands.
            found = None if self.names_tokens else mismatch(self._rules_as_written, text)
            return [f"leaves the grammar at {place(text, found.offset)}"] if found else []
        matches = self.pattern is None or full_match(self.pattern, text)
        return ([] if matches else [f"must match {self.pattern}"]) + word_problems(
            text, *self.words
        )


def _texts(given: Iterable[str]) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else list(given)
    for text in texts:
        if not isinstance(text, str):
            raise ConstraintError(f"{text!r} is not a text.", hint="Put it in quotes.")
    return tuple(dict.fromkeys(texts))


def _text_rules(pattern: str | None, words: WordRules) -> tuple[Grammar, dict[str, str]]:
    from structgen.compiler.automata.phrases import phrase_language
    from structgen.compiler.regex.compiler import compile_regex

    language, unenforced = phrase_language(*words), {}
    if pattern is not None:
        compiled = compile_regex(pattern, search=False)
        language &= compiled.language
        unenforced = {"": compiled.inexact} if compiled.inexact else {}
    book = RuleBuilder()
    book.rules[ROOT] = language.to_expr(book, "text")
    if book.rules[ROOT] == NEVER:
        if words == WordRules():
            raise ConstraintError(f"No text matches the pattern {pattern}.", hint="Loosen it.")
        raise ConstraintError(
            f"No text keeps to all the rules on its words{' and the pattern' if pattern else ''}.",
            hint="Look for a phrase that is both required and banned, or too few words allowed.",
        )
    return book.rules, unenforced


def _refuse_for(problems: Sequence[str]) -> None:
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        shown = "; ".join(problems[:_MOST_PROBLEMS])
        raise InvalidAnswerError(f"{shown}; and {more} more." if more > 0 else f"{shown}.")
