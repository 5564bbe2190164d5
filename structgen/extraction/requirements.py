"""Requirements: jq tests of an answer that a schema cannot state, run in a child process."""

import contextlib
import functools
import itertools
import re
import resource
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from structgen.errors import UsageError
from structgen.isolation import CrashedError, IsolatedProcess, StalledError
from structgen.text.exact_json import Json, dumps

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

_SECONDS = 10.0
_MOST_MEMORY = 2 << 30
_LONGEST_DETAIL = 200
# jq takes `import` and `include` only at the very start of a program, so any preamble bars them.
# `modulemeta` is the one other way to a file.
_PREAMBLE = 'def modulemeta: error("modules are not available"); .[1] as $text | .[0] | '
_WORKER = IsolatedProcess(environment={})


@dataclass(frozen=True)
class Requirement:
    """A test that is met when its jq expression gives one `true`. `$text` is the document."""

    expression: str
    message: str | None = None


def check_requirements(
    requirements: Iterable[Requirement], constraint: "Constraint | None" = None
) -> None:
    """Raise UsageError for a requirement that is not jq, or reads a key that no answer can have."""
    for requirement in requirements:
        try:
            _WORKER.call(_check, requirement.expression, timeout=_SECONDS)
        except (ValueError, StalledError, CrashedError) as error:
            hint = "Write a test such as '.end > .start'. It cannot import modules."
            if word := re.match(r"(\w+)/0 is not defined", _reason(error)):
                hint = f'Did you mean the key .{word[1]}, or the text "{word[1]}"?'
            raise UsageError(
                f"The requirement `{requirement.expression}` is not valid jq: {_reason(error)}.",
                hint=hint,
            ) from None
        if constraint is not None:
            from structgen.extraction.requirement_keys import check_keys

            check_keys(requirement.expression, constraint)


def unmet(
    requirements: Iterable[Requirement], value: Json, text: str, *, timeout: float = _SECONDS
) -> list[str]:
    """Return a sentence for each requirement that the value fails, fit to show to the model."""
    messages = []
    for requirement in requirements:
        expression = requirement.expression
        # Most expressions never look at the document, which may be megabytes long.
        subject = dumps([value, text if "text" in expression else ""])
        try:
            fault = _WORKER.call(_fault, expression, subject, timeout=timeout)
        except (ValueError, StalledError, CrashedError) as error:
            fault = f"could not be checked: {_reason(error)}"
        if fault == "is not met" and requirement.message:
            messages.append(requirement.message)
        elif fault:
            own = f"{requirement.message} " if requirement.message else ""
            messages.append(f"{own}The requirement `{expression}` {fault}.")
    return messages


def _reason(error: Exception) -> str:
    first_line = str(error).partition("\n")[0].removeprefix("jq: error: ")
    return re.sub(r" \(Unix shell quoting issues\?\)| at <top-level>.*", "", first_line)[
        :_LONGEST_DETAIL
    ]


def _check(expression: str) -> None:
    _compiled(expression)


def _fault(expression: str, subject: str) -> str | None:
    results = list(itertools.islice(_compiled(expression).input_text(subject), 2))
    if len(results) != 1:
        return f"must give one true, and gave {'several results' if results else 'nothing'}"
    if isinstance(results[0], bool):
        return None if results[0] else "is not met"
    return f"must give true, and gave {dumps(results[0])[:_LONGEST_DETAIL]}"


@functools.lru_cache(maxsize=256)
def _compiled(expression: str) -> Any:
    import jq  # type: ignore[import-not-found]

    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    return jq.compile(_PREAMBLE + expression)
