"""Validation with a time limit.

A pattern can backtrack, and nested alternatives can multiply, for longer than anyone would wait.
So every check runs in a process that can be killed, and only that process imports jsonschema.
"""

import functools
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from structgen.errors import InvalidAnswerError
from structgen.isolation import CrashedError, IsolatedProcess, StalledError
from structgen.text.exact_json import Json
from structgen.validation import patterns

if TYPE_CHECKING:
    from structgen.validation.evaluation import Evaluator

Result = TypeVar("Result")

_SECONDS = 10.0
_WORKER = IsolatedProcess()


@dataclass(frozen=True)
class Problem:
    """`message` is a predicate about the value at `pointer`: "must be at least 1, not 0"."""

    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{self.pointer or 'The value'} {self.message}"


class Validator:
    """Checks values against a schema of any draft from 4 to 2020-12, with formats asserted.

    `base` is the schema's own file; references may reach the files around it, never the network.
    """

    def __init__(self, schema: Json, base: Path | None = None, *, timeout: float = _SECONDS):
        self._pickled = pickle.dumps((schema, base and base.absolute()))
        self._timeout = timeout

    def problems(self, value: Json) -> list[Problem]:
        """Empty exactly when the value is valid.

        Raises InvalidAnswerError when no verdict can be reached, and ConstraintError when the
        value leads to a broken reference or pattern.
        """
        return _isolated(_problems, self._pickled, value, timeout=self._timeout)


def full_match(pattern: str, text: str, *, timeout: float = _SECONDS) -> bool:
    """Whether the whole text matches. Raises as `Validator.problems` does."""
    return _isolated(patterns.matches_whole, pattern, text, timeout=timeout)


def _isolated(function: Callable[..., Result], *arguments: object, timeout: float) -> Result:
    try:
        return _WORKER.call(function, *arguments, timeout=timeout)
    except StalledError as error:
        raise InvalidAnswerError(
            f"The answer could not be checked: {error}.",
            hint="A pattern with a repeat inside a repeat, such as (a+)+, is the usual cause.",
        ) from None
    except CrashedError as error:
        raise InvalidAnswerError(f"The answer could not be checked: {error}.") from None
    except RecursionError:
        raise InvalidAnswerError(
            "The answer could not be checked: it is nested too deeply, "
            "or the schema refers to itself without end."
        ) from None


def _problems(pickled: bytes, value: Json) -> list[Problem]:
    return [Problem(*found) for found in _evaluator(pickled).faults(value)]


@functools.lru_cache(maxsize=32)
def _evaluator(pickled: bytes) -> "Evaluator":
    from structgen.validation.evaluation import Evaluator

    return Evaluator(*pickle.loads(pickled))
