"""From labelled documents to the rows that are taught, held back, or left out with a reason."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.constraints.schema import SchemaConstraint
from structgen.errors import InputError, InvalidAnswerError
from structgen.evaluation.labels import Label
from structgen.extraction.assist.nulls import branch_for
from structgen.text import exact_json
from structgen.text.exact_json import Json

FEWEST_ROWS = 20
_HELD_BACK_SHARE, _FEWEST_HELD_BACK, _MOST_HELD_BACK = 0.15, 5, 300
# Another model's confidence only ranks its answers, so the doubtful ones are its least sure.
_DOUBTFUL_SHARE, _SURE_ENOUGH = 0.2, 0.5
_MOST_NAMED = 5


@dataclass(frozen=True)
class Dataset:
    """The usable rows, and by reason the place of each row that is not."""

    taught: Sequence[Label]
    held_back: Sequence[Label]
    left_out: dict[str, list[str]] = field(default_factory=dict)


def prepare(
    labels: Sequence[Label], constraint: Constraint, fault: Callable[[Label], str | None], seed: int
) -> Dataset:
    """Screen the rows and split them. `fault` gives any further reason against a valid row."""
    left_out: dict[str, list[str]] = defaultdict(list)
    least = _least_confidence(labels)
    usable, is_schema = [], isinstance(constraint, SchemaConstraint)
    for given in labels:
        label = (
            replace(given, gold=_with_nulls(given.gold, constraint.expected))
            if is_schema
            else given
        )
        if reason := _unusable(label, least):
            left_out[reason].append(label.place)
        elif problem := _problem(label.gold, constraint):
            left_out["not valid under the constraint"].append(f"{label.place} ({problem})")
        elif reason := fault(label):
            left_out[reason].append(label.place)
        else:
            usable.append(label)
    rows = _distinct(usable, left_out)
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            "\n".join([f"Only {len(rows)} rows can be learned from.", *described(left_out)]),
            hint=f"Label {FEWEST_ROWS - len(rows)} more: {FEWEST_ROWS} are the fewest that will "
            "do, and 200 do much better.",
        )
    random.Random(seed).shuffle(rows)
    held = min(max(round(len(rows) * _HELD_BACK_SHARE), _FEWEST_HELD_BACK), _MOST_HELD_BACK)
    return Dataset(rows[held:], rows[:held], dict(left_out))


def described(left_out: dict[str, list[str]]) -> list[str]:
    """Return a line for each reason, which counts its rows and names the first few."""
    return [
        f"Left out, {len(places):,} {reason}: {'; '.join(places[:_MOST_NAMED])}"
        + (f"; and {more:,} more." if (more := len(places[_MOST_NAMED:])) else ".")
        for reason, places in left_out.items()
    ]


def _least_confidence(labels: Iterable[Label]) -> float:
    found = sorted(
        each.confidence for each in labels if not each.is_checked and each.confidence is not None
    )
    return min(found[int(len(found) * _DOUBTFUL_SHARE)], _SURE_ENOUGH) if found else 0.0


def _unusable(label: Label, least_confidence: float) -> str | None:
    if label.document.failure or not label.document.text.strip():
        return "with no text"
    if label.is_checked:
        return None
    if label.failure:
        return "unchecked and failed"
    is_doubtful = label.confidence is not None and label.confidence < least_confidence
    return "unchecked and doubtful" if is_doubtful else None


def _with_nulls(value: Json, expected: Expectation) -> Json:
    """Write absence as the schema does. As in scoring, a null and a missing key mean the same."""
    if isinstance(value, list):
        return [_with_nulls(item, expected.at(index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    expected = branch_for(value, expected)
    nullable = {key for key in (*value, *expected.required) if "null" in expected.at(key).types}
    filled = dict.fromkeys(sorted(nullable)) | value
    return {
        key: _with_nulls(inner, expected.at(key))
        for key, inner in filled.items()
        if inner is not None or key in nullable or key in expected.required
    }


def _problem(gold: Json, constraint: Constraint) -> str | None:
    try:
        if constraint.tools:
            constraint.tools.check_example(gold)
        else:
            constraint.parse(exact_json.dumps(gold) if constraint.is_json else gold)
    except InvalidAnswerError as error:
        return error.message.rstrip(".")
    return None


def _distinct(labels: Iterable[Label], left_out: dict[str, list[str]]) -> list[Label]:
    """Keep one row for each text, so that none is both taught and held back.

    A person's label outranks a model's. Labels of equal rank that disagree are all left out.
    """
    by_text = defaultdict(list)
    for label in labels:
        by_text[" ".join(label.document.text.casefold().split())].append(label)
    rows = []
    for alike in by_text.values():
        first, *others = sorted(alike, key=lambda each: (not each.is_checked, len(each.unchecked)))
        rivals = [each for each in others if each.is_checked == first.is_checked]
        if any(_disagree(first, each) for each in rivals):
            left_out["that contradict each other"] += (each.place for each in alike)
            continue
        rows.append(first)
        if others:
            left_out["that repeat another row"] += (each.place for each in others)
    return rows


def _disagree(one: Label, other: Label) -> bool:
    """Tell whether two labels differ in a field that was checked in both."""
    first, second = (one.checked_part(other.checked_part(each.gold)) for each in (one, other))
    return bool(first != second)
