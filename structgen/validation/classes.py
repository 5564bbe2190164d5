"""What a Pydantic class checks beyond its schema. Pydantic itself is the caller's to import."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any

from structgen.errors import InvalidAnswerError
from structgen.text.exact_json import Json, dumps, pointer

_MOST_FAULTS = 5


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
