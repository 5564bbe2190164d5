"""Single values as shapes."""

from collections.abc import Iterable
from decimal import Decimal

from structgen.compiler.jsonschema.limits import LONGEST_NUMBER
from structgen.compiler.jsonschema.shapes.cases import (
    Arrays,
    Case,
    Constants,
    KeyRule,
    Objects,
    Scalar,
)
from structgen.compiler.jsonschema.shapes.terms import NOTHING, Known
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, dumps


def exact(number: float | Decimal, at: str) -> Decimal:
    """A float counts as the shortest decimal that reads back as it, which is what was typed."""
    value = Decimal(repr(number)) if isinstance(number, float) else Decimal(number)
    if not value.is_finite() or max(abs(value.adjusted()), len(value.as_tuple().digits)) > (
        LONGEST_NUMBER
    ):
        raise ConstraintError(
            f"The number at {at} is not finite or has more than {LONGEST_NUMBER} digits.",
            hint="Use a smaller number, or remove the keyword.",
        )
    return value


def canonical(value: Scalar) -> str:
    """The one JSON text that stands for a value: no exponent, and no zero that can go."""
    if not isinstance(value, Decimal):
        return dumps(value)
    digits = format(value, "f") if value else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def constants(values: Iterable[Scalar]) -> Constants:
    return Constants({canonical(value): value for value in values})


def one_of_values(values: Iterable[Json], at: str) -> Known:
    scalars: list[Scalar] = []
    containers: list[Case] = []
    for value in values:
        if isinstance(value, dict):
            members = {key: one_of_values([member], at) for key, member in value.items()}
            no_others = KeyRule((), False, frozenset(value), NOTHING, at)
            containers.append(Objects(members, tuple(value), (no_others,)))
        elif isinstance(value, list | tuple):
            items = tuple(one_of_values([item], at) for item in value)
            containers.append(Arrays(items, least=len(items), most=len(items)))
        else:
            is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
            scalars.append(exact(value, at) if is_number else value)
    return Known((constants(scalars), *containers) if scalars else tuple(containers), at)
