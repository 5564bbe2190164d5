"""Checks a value against a schema, a pattern or a Pydantic class.

A pattern can backtrack, and nested alternatives can multiply, for longer than anyone would wait. So
those checks run in a process that can be killed, and only that process imports jsonschema.
"""

import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from structgen.errors import NAME_FLAGS, InvalidAnswerError
from structgen.isolation import CrashedError, IsolatedProcess, StalledError
from structgen.text.exact_json import Json, dumps, pointer
from structgen.validation import patterns

if TYPE_CHECKING:
    from structgen.validation.evaluator import SchemaEvaluator

Result = TypeVar("Result")

_SECONDS = 10.0
_RECURSION_LIMIT = 4000  # A level of a recursive value takes about ten frames.
_WORKER = IsolatedProcess()
_MOST_PROBLEMS = 5


@dataclass(frozen=True)
class Problem:
    """One way in which the value at `pointer` is invalid, such as "must be at least 1, not 0"."""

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
        """Return what is wrong with a value; the list is empty exactly when it is valid.

        Raises InvalidAnswerError when the check cannot finish, and ConstraintError when the value
        leads to a broken reference or pattern.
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
    """Build an evaluator. This runs in the worker, whose recursion limit is ours to raise."""
    from structgen.validation.evaluator import SchemaEvaluator

    sys.setrecursionlimit(_RECURSION_LIMIT)
    return SchemaEvaluator(*pickle.loads(pickled))


@dataclass(frozen=True)
class ClassCheck:
    """Runs the validators of a Pydantic class, which its schema does not express.

    With `many`, the value is a list of the class's instances.
    """

    model_class: Any
    many: bool = False

    def instance(self, value: Json) -> object:
        """Build the instance, or raise InvalidAnswerError in words fit to show to the model."""
        if self.many:
            return [self._one(item, (index,)) for index, item in enumerate(value)]
        return self._one(value, ())

    def identity(self) -> Json:
        """Return the class's name and a digest of the code of its validators."""
        sources = sorted(set(_sources(self.model_class.__pydantic_core_schema__)))
        digest = hashlib.sha256("\0".join(sources).encode()).hexdigest()
        return [self.model_class.__qualname__, digest]

    def _one(self, value: Json, steps: tuple[int, ...]) -> object:
        from pydantic import ValidationError

        try:
            # A command keeps stdout for the answer; a Python caller's stdout is not ours to swap.
            with redirect_stdout(sys.stderr) if NAME_FLAGS in os.environ else nullcontext():
                return self.model_class.model_validate_json(dumps(value))
        except ValidationError as error:
            faults = [_fault((*steps, *each["loc"]), each["msg"]) for each in error.errors()]
            raise InvalidAnswerError(" ".join(faults[:_MOST_PROBLEMS])) from None
        except Exception as error:
            fault = f"A validator of {self.model_class.__name__} raised {error!r}"
            raise InvalidAnswerError(_fault(steps, fault)) from error


def _fault(steps: tuple[str | int, ...], message: str) -> str:
    message = message.removeprefix("Value error, ").removeprefix("Assertion failed, ").rstrip(".")
    return f"In {pointer(steps)}: {message}." if steps else f"{message[:1].upper()}{message[1:]}."


def _sources(node: object) -> Iterator[str]:
    """Yield the source of the user's functions in Pydantic's description of a class."""
    if isinstance(node, dict | list | tuple):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _sources(inner)
    elif inspect.isroutine(node) and not (getattr(node, "__module__", "") or "").startswith(
        "pydantic"
    ):
        with suppress(OSError, TypeError):  # One typed at a prompt, or built in, has no source.
            yield inspect.getsource(node)
