"""Parsers run in another process, a step at a time, so that no file can crash or hang a batch."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from structgen.documents import limits
from structgen.documents.kinds import Kind
from structgen.errors import InputError
from structgen.isolation import CrashedError, StalledError, Worker

Step = TypeVar("Step")

_AGAIN = "Save or download it again."
_in_progress: Iterator[Any] = iter(())  # In the worker's process only.


def parse_apart(
    worker: Worker, kind: Kind, parser: Callable[..., Iterator[Step]], *arguments: object
) -> Iterator[Step]:
    """What the generator `parser` yields, each step within the time limit; else InputError."""
    try:
        step = worker.call(_begin, parser, arguments, timeout=limits.STEP_SECONDS)
        while step is not None:
            yield step
            step = worker.call(_advance, timeout=limits.STEP_SECONDS)
    except InputError:
        raise
    except StalledError as error:
        raise InputError(f"Reading the {kind.value} hung: {error}.", hint=_AGAIN) from None
    except CrashedError as error:
        raise InputError(f"Reading the {kind.value} crashed: {error}.", hint=_AGAIN) from None
    except ImportError as error:
        raise InputError(f"A library is missing: {error}.", hint="Reinstall structgen.") from None
    except Exception as error:
        cause = str(error).strip().rstrip(".")[:200] or type(error).__name__
        raise InputError(f"The {kind.value} is damaged ({cause}).", hint=_AGAIN) from None


def _begin(parser: Callable[..., Iterator[Any]], arguments: tuple[object, ...]) -> Any:
    global _in_progress
    _in_progress = parser(*arguments)
    return _advance()


def _advance() -> Any:
    return next(_in_progress, None)
