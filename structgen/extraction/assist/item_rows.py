"""The row of a list item: the lines and numbers that the document has beside its text."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from structgen.extraction.grounding.alignment import Placement, align
from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.extraction.session import Session
from structgen.records import NoteKind
from structgen.text.exact_json import Json, pointer
from structgen.text.json_values import JsonPath
from structgen.text.numbers import WrittenNumber

# The rest of a line, and the lines below it that have figures and no words.
REST_OF_A_ROW = re.compile(r".*(?:\n(?![^\W\d_]{2}|.*[^\W\d_]{3}).*){0,6}")

Item = dict[JsonPath, Json]
"""The values of one list item that a document could hold, by path."""
Placements = Mapping[JsonPath, Placement]


def name_of(item: Item, placements: Placements) -> Span | None:
    """Return the place of an item's longest text."""
    texts = [placements[at].span for at in item if at in placements and isinstance(item[at], str)]
    return max(texts, key=lambda span: span[1] - span[0], default=None)


def aligned(items: Sequence[Item], source: SourceIndex) -> Placements:
    return align((pair for item in items for pair in item.items()), source)


def numbers_in(source: SourceIndex, name: Span, lines: re.Pattern[str]) -> list[WrittenNumber]:
    """Return the numbers from the start of a name's line to the end of the lines that match."""
    start, found = source.text.rfind("\n", 0, name[0]) + 1, lines.match(source.text, name[1])
    assert found
    return [each for each in source.numbers if start <= each.span[0] < found.end()]


def last_number(numbers: Sequence[WrittenNumber]) -> WrittenNumber:
    return max(numbers, key=lambda each: (each.span[1], -each.span[0]))


def amount_of(number: WrittenNumber) -> Decimal:
    """Read `1.250` and `1,250` alike, so that amounts add up whichever mark they have."""
    return max(map(Decimal, number.readings), key=abs)


def row_amounts(
    items: Sequence[Item], placements: Placements, source: SourceIndex
) -> list[Decimal]:
    """Return the last number of each item's row in the document, for as long as there is one."""
    amounts = []
    for item in items:
        figures = [placements[at].span for at in item if at in placements]
        place = name_of(item, placements) or max(figures, default=None)
        has_number = any(not isinstance(value, str) for value in item.values())
        if not (place and has_number and (row := numbers_in(source, place, REST_OF_A_ROW))):
            break
        amounts.append(amount_of(last_number(row)))
    return amounts


def sums_up(amounts: Sequence[Decimal], source: SourceIndex) -> bool:
    """Tell whether the last amount is the sum of the others, and is not itself added to them."""
    return 0 < amounts[-1] == sum(amounts[:-1]) and not source.occurrences(2 * amounts[-1])


def note_ending(session: Session, first_dropped: JsonPath, reason: str) -> None:
    at = pointer(first_dropped[:-1])
    message = f"{at or 'The list'} was ended after item {first_dropped[-1]}: {reason}."
    session.note(NoteKind.LIST_END, message, at)
