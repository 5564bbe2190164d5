"""Holding a request's verbatim fields to one document, by its grammar."""

from dataclasses import replace

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Request
from structgen.errors import ConstraintError, FailureKind, InvalidAnswerError, option
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.session import NoAnswerError

_MOST_CHARACTERS = 2_000_000  # The grammar for so long a text takes half a minute to build.
_DEEPEST = 4


def held_request(
    request: Request, constraint: Constraint | None, source: SourceIndex, *, everywhere: bool
) -> Request:
    """Put the request under the constraint, with its verbatim fields held to the document.

    Raises NoAnswerError if the document has nothing for a required one, or is too long.
    """
    if constraint is None or not (everywhere or constraint.has_verbatim_fields):
        return replace(request, constraint=constraint, verbatim=False)
    if len(source.text) > _MOST_CHARACTERS:
        raise _too_long(source)
    lists = _has_number_lists(constraint.expected, _DEEPEST)
    try:
        held = constraint.held_to(source.evidence(everywhere=everywhere, has_number_lists=lists))
    except ConstraintError as error:  # The schema alone has compiled, so the document is the cause.
        raise _too_long(source) from error
    except InvalidAnswerError as error:
        raise NoAnswerError(FailureKind.INVALID, str(error)) from error
    return replace(request, constraint=held, verbatim=True)


def _too_long(source: SourceIndex) -> NoAnswerError:
    return NoAnswerError(
        FailureKind.TOO_LONG,
        f"The document has {len(source.text):,} characters, too many for a grammar that holds "
        f"these fields to it. Use {option('split')}, or do without verbatim fields.",
    )


def _has_number_lists(expected: Expectation, depth: int) -> bool:
    inner = [expected.at(key) for key in expected.keys]
    if "array" in expected.types:
        if expected.at(0).types & {"integer", "number"}:
            return True
        inner.append(expected.at(0))
    return depth > 0 and any(_has_number_lists(each, depth - 1) for each in inner)
