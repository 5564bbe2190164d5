"""The field plan: which fields of a schema are asked for separately, and under what grammar."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from structgen.constraints.constraint import Constraint
from structgen.constraints.schema import OneLineConstraint, SchemaConstraint
from structgen.extraction.assist.nulls import every_key_schema, has_independent_keys, nullable
from structgen.text.exact_json import Json, dumps
from structgen.validation import Validator

_MOST_FIELDS = 32
_MOST_OPTIONS = 24  # Of a field whose options are all scored, unless the task asks for ranking.
_SCALARS = {"string", "number", "integer", "boolean", "null"}
_NO_OPTIONS = ("no such option", 987654)
_END_OF_A_WORD = re.compile(r"\w\b|.$")
# A model ends a string by choosing between `",` and `"}`, so a grammar must allow both. This key,
# which no answer keeps, is what may follow the last real one.
SPARE_KEY = ""


@dataclass(frozen=True)
class FieldPlan:
    """Which top-level fields of a schema are asked for separately, and how.

    `optional` may be left empty. The fields in `options` are chosen by scoring each option, to its
    end if the plan `ranks`. The fields that are in neither are written together, as one object.
    """

    constraint: SchemaConstraint
    optional: tuple[str, ...]
    options: Mapping[str, Sequence[Json]]
    ranks: bool

    @classmethod
    def of(cls, constraint: Constraint | None, *, decides: bool, ranks: bool) -> Self | None:
        """Plan to decide the optional fields, to rank the enums, or both, if there are any."""
        if not isinstance(constraint, SchemaConstraint) or not _can_be_parted(constraint):
            return None
        root = constraint.expected
        scalars = [key for key in root.keys if set() < root.at(key).types <= _SCALARS]
        scalars = [key for key in scalars if root.at(key).types != {"null"}]
        emptiable = [k for k in scalars if k not in root.required or "null" in root.at(k).types]
        optional = emptiable if decides and len(emptiable) <= _MOST_FIELDS else []
        plan = cls(constraint, tuple(optional), {}, ranks)
        options = {
            key: [*found, *[None] * (key in emptiable and key not in optional)]
            for key in (scalars if ranks else optional)
            if (found := plan._closed_options(key)) and (ranks or len(found) <= _MOST_OPTIONS)
        }
        return replace(plan, options=options) if optional or options else None

    @property
    def free(self) -> list[str]:
        """The optional fields whose values the model writes."""
        return [key for key in self.optional if key not in self.options]

    @cached_property
    def together(self) -> list[str]:
        separate = {*self.optional, *self.options}
        return [key for key in self.constraint.expected.keys if key not in separate]

    @cached_property
    def context(self) -> list[str]:
        """The fields that are written together and then shown before each free one."""
        root = self.constraint.expected
        return [key for key in self.together if set() < root.at(key).types <= _SCALARS]

    @cached_property
    def together_constraint(self) -> Constraint:
        schema = self._object(self._properties(self.together), self.constraint.expected.required)
        schema = every_key_schema(schema)
        return self._compiled(schema)

    @cached_property
    def free_constraint(self) -> Constraint:
        """Allows any of the scalars that are written together, and then any free field."""
        context = self._properties(self.context)
        free = {key: nullable(inner) for key, inner in self._properties(self.free).items()}
        return self._compiled(self._object(context | free, set()))

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        """The starts of an answer whose scores say which fields it has, and which options."""
        presence = (opening(key) + value for key in self.optional for value in ("", " null"))
        options = (prefix for key in self.options for prefix in self.option_prefixes(key))
        return tuple(dict.fromkeys([*presence, *options]))

    def option_prefixes(self, key: str) -> list[str]:
        """Return a start for each option: its words up to the first that no other has there.

        A grammar would force the rest, and in a short document that can be most of the tokens.
        """
        written = [dumps(option) for option in self.options[key]]
        starts = [text.removesuffix('"') if len(text) > 2 else text for text in written]

        def distinct(text: str, start: str) -> str:
            ends = [len(start)] if self.ranks else (m.end() for m in _END_OF_A_WORD.finditer(start))
            cuts = (start[:end] for end in ends)
            own = (cut for cut in cuts if sum(other.startswith(cut) for other in starts) == 1)
            return next(own, f"{text},")

        return [f"{opening(key)} {each}" for each in map(distinct, written, starts)]

    def _closed_options(self, key: str) -> list[Json]:
        """Return the field's values other than null, if they are a list of two or more."""
        expected = self.constraint.expected.at(key)
        listed = [*expected.choices, *((True, False) if "boolean" in expected.types else ())]
        problems = Validator(
            self._object(self._properties([key]), set()), self.constraint.base
        ).problems
        distinct = {dumps(each): each for each in listed if each is not None}.values()
        options = [each for each in distinct if not problems({key: each})]
        is_open = any(not problems({key: each}) for each in _NO_OPTIONS)
        return [] if is_open or len(options) < 2 else options

    def _properties(self, keys: Sequence[str]) -> dict[str, Json]:
        return {key: self.constraint.schema["properties"][key] for key in keys}

    def _object(self, properties: Mapping[str, Json], required: set[str]) -> Json:
        needed = [key for key in properties if key in required]
        return {**self.constraint.schema, "properties": dict(properties), "required": needed}

    def _compiled(self, schema: Json) -> Constraint:
        properties = {**schema["properties"], SPARE_KEY: {"const": 0}}
        closed = {**schema, "properties": properties, "additionalProperties": False}
        return OneLineConstraint(closed, faithful=False, base=self.constraint.base)


def opening(key: str, context: str = "") -> str:
    """Return the start of an answer up to a field's value. `context` is the members before it."""
    return f"{{{context}{dumps(key)}:"


def _can_be_parted(constraint: SchemaConstraint) -> bool:
    schema = constraint.schema
    if constraint.faithful or constraint.needs_steering or not isinstance(schema, dict):
        return False
    declared = schema.get("properties", {})
    is_object = constraint.expected.types <= {"object"} and has_independent_keys(schema)
    return is_object and SPARE_KEY not in declared and constraint.expected.keys == list(declared)
