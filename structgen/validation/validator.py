"""Validation with a time limit.

A pattern can backtrack, and nested alternatives can multiply, for longer than anyone would wait.
So every check runs in a process that can be killed, and only that process imports jsonschema.
"""

import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from structgen.errors import InvalidAnswerError
from structgen.isolation import CrashedError, IsolatedProcess, StalledError
from structgen.text.exact_json import Json, dumps, pointer
from structgen.validation import patterns

if TYPE_CHECKING:
    from structgen.validation.evaluator import SchemaEvaluator

Result = TypeVar("Result")

_SECONDS = 10.0
_WORKER = IsolatedProcess()
_MOST_FAULTS = 5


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
def _evaluator(pickled: bytes) -> "SchemaEvaluator":
    from structgen.validation.evaluator import SchemaEvaluator

    return SchemaEvaluator(*pickle.loads(pickled))


@dataclass(frozen=True)
class ClassCheck:
    """With `many`, the value is a list of the class's."""

    model_class: Any
    many: bool = False

    def instance(self, value: Json) -> object:
        """Raises InvalidAnswerError, in words fit to show to the model."""
        if self.many:
            return [self._one(item, (index,)) for index, item in enumerate(value)]
        return self._one(value, ())

    def identity(self) -> Json:
        """The class's name and the code of its validators, of which its schema says nothing."""
        sources = sorted(set(_sources(self.model_class.__pydantic_core_schema__)))
        digest = hashlib.sha256("\0".join(sources).encode()).hexdigest()
        return [self.model_class.__qualname__, digest]

    def _one(self, value: Json, steps: tuple[int, ...]) -> object:
        from pydantic import ValidationError

        try:
            with redirect_stdout(sys.stderr):  # Stdout is the answer's alone.
                return self.model_class.model_validate_json(dumps(value))
        except ValidationError as error:
            faults = [_fault((*steps, *each["loc"]), each["msg"]) for each in error.errors()]
            raise InvalidAnswerError(" ".join(faults[:_MOST_FAULTS])) from None
        except Exception as error:
            fault = f"A validator of {self.model_class.__name__} raised {error!r}"
            raise InvalidAnswerError(_fault(steps, fault)) from error


def _fault(steps: tuple[str | int, ...], message: str) -> str:
    message = message.removeprefix("Value error, ").removeprefix("Assertion failed, ").rstrip(".")
    return f"In {pointer(steps)}: {message}." if steps else f"{message[:1].upper()}{message[1:]}."


def _sources(node: object) -> Iterator[str]:
    """Of the user's functions in Pydantic's own description of a class and those within it."""
    if isinstance(node, dict | list | tuple):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _sources(inner)
    elif inspect.isroutine(node) and not (getattr(node, "__module__", "") or "").startswith(
        "pydantic"
    ):
        with suppress(OSError, TypeError):  # One typed at a prompt, or built in, has no source.
            yield inspect.getsource(node)
