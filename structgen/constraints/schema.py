"""The constraints whose answer is JSON: a JSON Schema, or tool calls."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.compiler.gbnf.printer import to_gbnf
from structgen.constraints.constraint import CompiledGrammar, Constraint, raise_if_invalid
from structgen.errors import InvalidAnswerError
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.validation import Validator
from structgen.validation.validator import ClassCheck

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.compiler import SchemaCompiler
    from structgen.compiler.jsonschema.explanation import Explanation
    from structgen.compiler.jsonschema.verbatim import VerbatimSource
    from structgen.constraints.tools.toolbox import Toolbox


class JsonConstraint(Constraint):
    """A constraint under which the model writes JSON that is compiled from `schema`."""

    kind = "schema"
    is_json = True
    _one_line = False

    @cached_property
    def identity(self) -> Json:
        files = dict(sorted(self._compiler.files.items()))
        schema = self._schema_as_given()
        return [self.kind, schema, self.faithful, files, *self._identity_beyond_schema()]

    def held_to(self, evidence: VerbatimSource) -> Constraint:
        if not (evidence.everywhere or self.has_verbatim_fields):
            return self
        rules, verdicts = self._compiler.held_to(evidence)
        held = copy.copy(self)
        compiled = CompiledGrammar(rules, verdicts.unenforced)
        vars(held).update(_compiler=self._compiler, _compiled=compiled, gbnf=to_gbnf(rules))
        return held

    def explain(self) -> list[Explanation]:
        from structgen.compiler.jsonschema.explanation import explain_keywords

        return explain_keywords(self._compiler.subschemas, self._compiler.compiled.deviations)

    @cached_property
    def has_verbatim_fields(self) -> bool:
        return any(node.inherited.verbatim for node in self._compiler.subschemas)

    @cached_property
    def needs_steering(self) -> bool:
        nodes = self._compiler.subschemas
        return any("x-must-say" in node or "x-never-say" in node for node in nodes)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._compiler.warnings

    def __getstate__(self) -> dict[str, object]:
        """Leave out of a pickle what is large and can be made again."""
        rebuilt = ("_compiler", "expected")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    @cached_property
    def _compiler(self) -> SchemaCompiler:
        from structgen.compiler.jsonschema.compiler import SchemaCompiler

        return SchemaCompiler(
            self.schema, self.base, faithful=self.faithful, one_line=self._one_line
        )

    def _compile(self) -> CompiledGrammar:
        rules, verdicts = self._compiler.compiled
        return CompiledGrammar(rules, verdicts.unenforced)

    def _schema_as_given(self) -> Json:
        return self.schema

    def _identity_beyond_schema(self) -> list[Json]:
        return []

    def _stored_settings(self) -> dict[str, Json]:
        base = self.base and str(self.base.absolute())
        return {"base": base, "faithful": True} if self.faithful else {"base": base}

    @staticmethod
    def _load(text: str) -> Json:
        try:
            return exact_json.loads(text)
        except ValueError as error:
            raise InvalidAnswerError(f"The answer is not JSON: {error}.") from None


@dataclass(frozen=True, eq=False)
class SchemaConstraint(JsonConstraint):
    """The answer is valid under a JSON Schema, and passes its Pydantic class if it has one."""

    schema: Json
    faithful: bool
    base: Path | None
    class_check: ClassCheck | None = None

    def to_json(self) -> Json:
        return {"schema": self.schema, **self._stored_settings()}

    def parse(self, text: str, *, turn: int = 0) -> Json:
        value = self._load(text)
        raise_if_invalid([str(each) for each in Validator(self.schema, self.base).problems(value)])
        if self.class_check:
            self.class_check.instance(value)
        return value

    def with_base(self, base: Path) -> Constraint:
        return replace(self, base=base)

    @property
    def value_schema(self) -> Json:
        return self.schema

    def _schema_as_given(self) -> Json:
        """Return a class's own schema, from before its formats for times were corrected."""
        if self.class_check is None:
            return self.schema
        from structgen.constraints.sources.envelopes import list_of

        schema = self.class_check.model_class.model_json_schema()
        return list_of(schema) if self.class_check.many else schema

    def _identity_beyond_schema(self) -> list[Json]:
        return [self.class_check.identity()] if self.class_check else []


class OneLineConstraint(SchemaConstraint):
    """A schema's answer in one layout, so that the text between its values needs no logits."""

    _one_line = True


@dataclass(frozen=True, eq=False)
class ToolsConstraint(JsonConstraint):
    """The answer is valid calls to a toolbox's tools, or a reply where the toolbox allows one.

    `schema` describes what the model writes, and `value_schema` what `parse` makes of that.
    """

    tools: Toolbox = field(repr=False)
    faithful: bool

    def __post_init__(self) -> None:
        vars(self).update(schema=self.tools.schema(), base=self.tools.base)
        super().__post_init__()

    def to_json(self) -> Json:
        return {"tools": self.tools.options(), **self._stored_settings()}

    def parse(self, text: str, *, turn: int = 0) -> Json:
        value = self._load(text)
        raise_if_invalid(list(self.tools.problems(value)))
        return self.tools.delivered(value, turn)

    def with_base(self, base: Path) -> Constraint:
        return replace(self, tools=replace(self.tools, base=base))

    @property
    def value_schema(self) -> Json:
        return self.tools.delivered_schema()

    def _identity_beyond_schema(self) -> list[Json]:
        return [self.tools.options()]
