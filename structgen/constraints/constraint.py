"""The public `Constraint`: what every kind of constraint offers, and how each kind is made."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from structgen.compiler.gbnf.printer import to_gbnf
from structgen.compiler.gbnf.tree import Grammar
from structgen.errors import ConstraintError, InvalidAnswerError
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.expectations import Expectation
    from structgen.compiler.jsonschema.explanation import Explanation
    from structgen.compiler.jsonschema.verbatim import VerbatimSource
    from structgen.constraints.tools.toolbox import Toolbox
    from structgen.validation.validator import ClassCheck

_MOST_PROBLEMS = 5

# Each kind is imported when first made, so that a list of choices never loads the schema compiler.
_KINDS = {
    "schema": ("schema", "SchemaConstraint"),
    "tools": ("schema", "ToolsConstraint"),
    "regex": ("text", "RegexConstraint"),
    "words": ("text", "WordsConstraint"),
    "choices": ("text", "ChoicesConstraint"),
    "grammar": ("text", "GrammarConstraint"),
}


class WordRules(NamedTuple):
    """Phrases that a text must and must not contain, and the most words that it may have."""

    must_say: tuple[str, ...] = ()
    never_say: tuple[str, ...] = ()
    max_words: int | None = None


class CompiledGrammar(NamedTuple):
    """A constraint's grammar, and a reason by JSON Pointer for each thing that it cannot hold."""

    rules: Grammar
    unenforced: Mapping[str, str]


class Constraint(ABC):
    """What an answer must satisfy. It is immutable, and compiles and checks with no model.

    Make one with a `from_` method, each of which raises ConstraintError. `gbnf` admits nothing
    invalid except for what `unenforced` lists, which only `parse` checks.
    """

    kind: ClassVar[Literal["schema", "regex", "choices", "grammar", "words"]]
    is_json: ClassVar[bool] = False

    # Released programs may read these on any constraint. Each kind overrides those that it has.
    schema: Json = None
    faithful: bool = False
    base: Path | None = None
    class_check: ClassCheck | None = None
    tools: Toolbox | None = None
    pattern: str | None = None
    words: WordRules = WordRules()
    choices: tuple[str, ...] = ()
    descriptions: Mapping[str, str] = MappingProxyType({})
    written: str | None = None

    def __post_init__(self) -> None:
        """Compile now, so that a bad constraint is refused where it is made."""
        _ = self.gbnf

    @staticmethod
    def from_schema(
        schema: Json, *, faithful: bool = False, base: Path | None = None
    ) -> Constraint:
        """Make a constraint from a JSON Schema. `base` is its file, for references to others.

        With `faithful`, every valid value is admitted, undeclared keys and long numbers included.
        """
        from structgen.validation.drafts import translate_gemini

        return _make("schema", translate_gemini(schema), faithful, base)

    @staticmethod
    def from_model(model_class: type, *, many: bool = False, faithful: bool = False) -> Constraint:
        """Make a constraint from a Pydantic class, or with `many` a list of it.

        The class's validators are part of the check.
        """
        from structgen.constraints.sources.classes import schema_of
        from structgen.constraints.sources.envelopes import list_of
        from structgen.validation.validator import ClassCheck

        schema = list_of(schema_of(model_class)) if many else schema_of(model_class)
        return _make("schema", schema, faithful, None, ClassCheck(model_class, many))

    @staticmethod
    def from_tools(
        tools: Json,
        *,
        choice: str = "auto",
        allow: Iterable[str] = (),
        format: str = "openai",
        max_calls: int = 8,
        faithful: bool = False,
        base: Path | None = None,
    ) -> Constraint:
        """Make a constraint from an OpenAI tool list or the result of MCP's `tools/list`.

        `allow` holds globs of the names that may be called.
        """
        from structgen.constraints.tools.definitions import read_tools
        from structgen.constraints.tools.toolbox import Toolbox

        toolbox = Toolbox(read_tools(tools), choice, _texts(allow), format, max_calls, base)
        return _make("tools", toolbox, faithful)

    @staticmethod
    def from_regex(pattern: str) -> Constraint:
        """Make a constraint under which the whole answer matches a regular expression."""
        return _make("regex", pattern)

    @staticmethod
    def from_words(
        must_say: Sequence[str] = (),
        never_say: Sequence[str] = (),
        max_words: int | None = None,
        pattern: str | None = None,
    ) -> Constraint:
        """Make a constraint on the words of free text, or of text that matches `pattern`."""
        return _make("words", WordRules(_texts(must_say), _texts(never_say), max_words), pattern)

    @staticmethod
    def from_choices(choices: Iterable[str] | Mapping[str, str | None]) -> Constraint:
        """Make a constraint under which the answer is exactly one of these texts.

        A mapping gives each text a description, which the model is told.
        """
        pairs = choices.items() if isinstance(choices, Mapping) else ()
        texts = {choice: " ".join(text.split()) for choice, text in pairs if isinstance(text, str)}
        return _make("choices", _texts(choices), {key: text for key, text in texts.items() if text})

    @staticmethod
    def from_gbnf(text: str) -> Constraint:
        """Make a constraint from a grammar in llama.cpp's GBNF."""
        return _make("grammar", text)

    @staticmethod
    def from_json(data: Json) -> Constraint:
        """Make a constraint again from what `to_json` returned."""
        base = Path(data["base"]) if data.get("base") else None
        faithful = data.get("faithful", False)
        match data:
            case {"schema": schema}:
                return Constraint.from_schema(schema, faithful=faithful, base=base)
            case {"tools": arguments}:
                return Constraint.from_tools(**arguments, faithful=faithful, base=base)
            case {"regex": pattern}:
                return Constraint.from_regex(pattern)
            case {"words": arguments}:
                return Constraint.from_words(**arguments)
            case {"choices": choices}:
                described = dict.fromkeys(choices) | data.get("descriptions", {})
                return Constraint.from_choices(described)
            case {"grammar": text}:
                return Constraint.from_gbnf(text)
        raise ConstraintError(
            "The stored constraint is of a kind that this release does not know.",
            hint="Upgrade structgen.",
        )

    @abstractmethod
    def to_json(self) -> Json:
        """Return the constraint as it is stored. A Pydantic class is stored as its schema."""

    @cached_property
    def identity(self) -> Json:
        """What was asked for, however it is compiled. Stores keep its hash, so it never changes."""
        described = [self.descriptions] if self.descriptions else []
        return [self.kind, self.pattern, self.choices, self.words, self.written, *described]

    @property
    def rules(self) -> Grammar:
        """The grammar as a tree."""
        return self._compiled.rules

    @cached_property
    def gbnf(self) -> str:
        """The grammar as llama.cpp reads it."""
        return to_gbnf(self.rules)

    @property
    def unenforced(self) -> Mapping[str, str]:
        """A reason for each thing that only `parse` checks, by JSON Pointer ("" for a pattern)."""
        return self._compiled.unenforced

    @abstractmethod
    def parse(self, text: str, *, turn: int = 0) -> Json:
        """Return an answer's value, or raise InvalidAnswerError if it breaks the constraint.

        The value is the text itself unless `is_json`. For tools it is a message or MCP's calls,
        whose ids differ with each `turn` of a conversation.
        """

    def admits(self, text: str) -> bool:
        """Return whether the text is a valid answer."""
        try:
            self.parse(text)
        except InvalidAnswerError:
            return False
        return True

    def held_to(self, evidence: VerbatimSource) -> Constraint:
        """Return the constraint with its verbatim fields limited to one document's text.

        Raises InvalidAnswerError, naming the field, if the document has nothing for a required one.
        """
        return self

    def with_base(self, base: Path) -> Constraint:
        """Return the constraint with its references read from beside another file."""
        return self

    def explain(self) -> list[Explanation]:
        """List what holds each part of the constraint: the grammar, or a check afterwards."""
        from structgen.compiler.jsonschema.explanation import Explanation

        reasons = self.unenforced.items()
        later = [Explanation(at, "checked afterwards", why) for at, why in reasons]
        return later or [Explanation("", "in the grammar")]

    @property
    def value_schema(self) -> Json:
        """The JSON Schema of the values that `parse` returns."""
        return {"type": "string"}

    @cached_property
    def expected(self) -> Expectation:
        """What the schema expects at each place in the JSON that the model writes."""
        from structgen.compiler.jsonschema.expectations import Expectation

        return Expectation.of(self.schema, self.base)

    @property
    def has_verbatim_fields(self) -> bool:
        """Whether some field must be copied from the document."""
        return False

    @property
    def needs_steering(self) -> bool:
        """Whether it has rules on words, under which masking tokens alone gives poor text."""
        return False

    @property
    def names_tokens(self) -> bool:
        """Whether it is a grammar that refers to a model's tokens, as `<think>` does."""
        return False

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is legal in the constraint but unlikely to be meant."""
        return ()

    @cached_property
    def _compiled(self) -> CompiledGrammar:
        return self._compile()

    @abstractmethod
    def _compile(self) -> CompiledGrammar:
        """Compile the constraint, or raise ConstraintError."""


def raise_if_invalid(problems: Sequence[str]) -> None:
    """Raise InvalidAnswerError with the first few of an answer's problems, if it has any."""
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        shown = "; ".join(problems[:_MOST_PROBLEMS])
        raise InvalidAnswerError(f"{shown}; and {more} more." if more > 0 else f"{shown}.")


def _make(kind: str, *fields: object) -> Constraint:
    module, name = _KINDS[kind]
    constraint: Constraint = getattr(import_module(f"{__package__}.{module}"), name)(*fields)
    return constraint


def _texts(given: Iterable[str]) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else list(given)
    for text in texts:
        if not isinstance(text, str):
            raise ConstraintError(f"{text!r} is not a text.", hint="Put it in quotes.")
    return tuple(dict.fromkeys(texts))
