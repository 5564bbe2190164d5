"""What a model from `learn` says of itself: its constraint, its copied fields and its confidence.

It is kept as JSON in the GGUF's metadata. People share such files, so it is only data: its schema
can name no file and no Python class.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from structgen.constraints.constraint import Constraint
from structgen.errors import ConstraintError, ModelError
from structgen.models.gguf_file import OWN_PREFIX, own_metadata
from structgen.records import FieldReport
from structgen.text import exact_json
from structgen.text.exact_json import Json

SPECIALIST_VERSION = 1

Field = tuple[str | None, ...]
"""The path of a field, with None for any item of a list."""

_KEY = OWN_PREFIX + "specialist"
_PROMPT = "the document alone, as the user's turn"
_NEAREST_TO_CERTAIN = 5e-5  # Records give a confidence to four digits.
_LEAST_SLOPE = 0.1
_DAMAGE = (ValueError, ArithmeticError, LookupError, TypeError, AttributeError, ConstraintError)


@dataclass(frozen=True)
class ConfidenceScale:
    """A line through log-odds, which turns a value's likelihood into its chance of being right."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def keeping_order(cls, slope: float, intercept: float) -> Self:
        """Make a scale that still rises, though a few rows may suggest that it should not."""
        return cls(round(max(slope, _LEAST_SLOPE), 4), round(intercept, 4))

    def __call__(self, confidence: float) -> float:
        odds = self.slope * log_odds(confidence) + self.intercept
        return round((1 + math.tanh(odds / 2)) / 2, 4)

    def applied(self, fields: Mapping[str, FieldReport]) -> dict[str, FieldReport]:
        return {
            at: each if each.confidence is None else replace(each, confidence=self(each.confidence))
            for at, each in fields.items()
        }


def log_odds(chance: float) -> float:
    chance = min(max(chance, _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)
    return math.log(chance / (1 - chance))


def field_of(path: tuple[str | int, ...]) -> Field:
    return tuple(step if isinstance(step, str) else None for step in path)


@dataclass(frozen=True)
class Specialist:
    """How a learned model was taught. Its `copied` fields were always taken from the document."""

    base: str
    stored_constraint: Json
    copied: tuple[Field, ...] = ()
    scale: ConfidenceScale = ConfidenceScale()

    @classmethod
    def of(cls, base: str, constraint: Constraint) -> Self:
        """Describe a specialist to be. Raises ConstraintError if the constraint needs a file."""
        specialist = cls(base, _without_files(constraint.to_json()))
        try:
            _ = specialist.constraint
        except ConstraintError as error:
            raise ConstraintError(
                f"A specialist must hold its whole schema, and this one refers to other files. "
                f"{error.message}",
                hint="Move those definitions into the schema's own $defs.",
            ) from None
        return specialist

    @classmethod
    def read(cls, model: Path) -> Self | None:
        """Return what a GGUF file says of itself, or None for a model that was not learned."""
        if (text := own_metadata(model).get(_KEY)) is None:
            return None
        try:
            data = exact_json.loads(text)
            if data["version"] != SPECIALIST_VERSION:
                raise ModelError(
                    f"{model} is a specialist of version {exact_json.shown(data['version'])}.",
                    hint="Upgrade structgen.",
                )
            copied = tuple(field_of(tuple(field)) for field in data["copied"])
            slope, intercept = map(float, data["confidence"])
            if not math.isfinite(slope + intercept):
                raise ValueError("its confidence is not finite")
            scale = ConfidenceScale.keeping_order(slope, intercept)
            specialist = cls(str(data["base"]), _without_files(data["constraint"]), copied, scale)
            _ = specialist.constraint
        except _DAMAGE as error:
            raise ModelError(
                f"{model} says that it is a specialist, but its description is damaged: {error}",
                hint="Fetch the file again, or make it again with `structgen learn`.",
            ) from None
        return specialist

    def metadata(self) -> dict[str, str]:
        data = {
            "version": SPECIALIST_VERSION,
            "base": self.base,
            "constraint": self.stored_constraint,
            "prompt": _PROMPT,
            "copied": self.copied,
            "confidence": [self.scale.slope, self.scale.intercept],
        }
        return {_KEY: exact_json.dumps(data)}

    @cached_property
    def constraint(self) -> Constraint:
        return Constraint.from_json(self.stored_constraint)

    def was_taught(self, constraint: Constraint) -> bool:
        """Tell whether a constraint is the model's own, even with some of its tools masked."""
        own = self.constraint
        if own.tools and constraint.tools:
            return bool(own.tools.options()["tools"] == constraint.tools.options()["tools"])
        if own.choices:
            return set(own.choices) == set(constraint.choices)
        return exact_json.dumps(self.stored_constraint) == exact_json.dumps(
            _without_files(constraint.to_json())
        )


def _without_files(stored: Json) -> Json:
    return {key: value for key, value in stored.items() if key != "base"}
