"""Taking out of a finished list the rows that are totals, and the numbers of other rows."""

from collections import defaultdict
from decimal import Decimal

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.extraction.assist.item_rows import (
    REST_OF_A_ROW,
    Item,
    aligned,
    amount_of,
    name_of,
    note_ending,
    numbers_in,
    row_amounts,
    sums_up,
)
from structgen.extraction.decoding.generation import ScoredValue
from structgen.extraction.grounding.alignment import align, item_of
from structgen.extraction.grounding.reports import copyable_values, named
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.session import Session
from structgen.records import NoteKind
from structgen.text.exact_json import Json, pointer
from structgen.text.json_values import JsonPath, leaves
from structgen.text.numbers import WrittenNumber


def without_totals(
    session: Session, answer: ScoredValue, expected: Expectation, source: SourceIndex
) -> ScoredValue:
    """End a list at a row that is a total, where it takes the list past the figures beside it."""
    members = answer.value.items() if isinstance(answer.value, dict) else ()
    totals = [
        Decimal(value) if len(number.readings) == 1 else amount_of(number)
        for _, value in members
        if type(value) in (int, Decimal) and (span := source.span(value))
        if isinstance(number := source.written_at(span), WrittenNumber)
    ]
    for key, listed in members if totals else ():
        if not isinstance(listed, list):
            continue
        items = [copyable_values(each, expected, (key, at)) for at, each in enumerate(listed)]
        amounts = row_amounts(items, aligned(items, source), source)
        least = max([1, *expected.at(key).stated("minItems")])
        for count in range(least, len(amounts)):
            before, row = sum(amounts[:count]), amounts[count]
            is_total = row == max(totals) or sums_up(amounts[: count + 1], source)
            if is_total and before <= max(totals) < before + row:
                note_ending(session, (key, count), "the next row is a total")
                answer = answer.without({(key, at) for at in range(count, len(listed))})
                break
    return answer


def without_summary_rows(
    session: Session, answer: ScoredValue, expected: Expectation
) -> ScoredValue:
    """End a list before its last rows, if those are fields that stand beside the list.

    Such a row has a field's name for its text, and that field's number. The rows below it go too
    only if it has the greatest number, since a subtotal may have more items after it.
    """
    members = answer.value if isinstance(answer.value, dict) else {}
    figures = {_letters(key): v for key, v in members.items() if type(v) in (int, Decimal)}

    def figure_of(item: Json) -> Json:
        values = [value for _, value in leaves(item)]
        names = (_letters(value) for value in values if isinstance(value, str))
        return next((figures[n] for n in names if n in figures and figures[n] in values), None)

    for key, listed in members.items() if figures else ():
        if not isinstance(listed, list):
            continue
        found = [figure_of(item) for item in listed]
        least, greatest = max([1, *expected.at(key).stated("minItems")]), max(figures.values())
        count = found.index(greatest, least) if greatest in found[least:] else len(listed)
        while count > least and found[count - 1] is not None:
            count -= 1
        if count < len(listed):
            note_ending(session, (key, count), "the next row is a field of its own")
            answer = answer.without({(key, at) for at in range(count, len(listed))})
    return answer


def without_strays(
    session: Session, answer: ScoredValue, expected: Expectation, source: SourceIndex
) -> ScoredValue:
    """Empty each optional number of an item that has no place of its own in the item's lines."""

    def can_be_empty(path: JsonPath) -> bool:
        is_optional = path[-1] not in expected.within(path[:-1]).required
        return isinstance(path[-1], str) and (is_optional or "null" in expected.within(path).types)

    values = {at: v for at, v in copyable_values(answer.value, expected).items() if item_of(at)}
    # A number that two fields share goes to the one that needs it.
    placements = align(sorted(values.items(), key=lambda pair: can_be_empty(pair[0])), source)
    items: defaultdict[JsonPath, Item] = defaultdict(dict)
    for path, value in values.items():
        items[item_of(path)][path] = value
    strays = []
    for item in items.values():
        if not (name := name_of(item, placements)):
            continue
        numbers = [path for path in item if not isinstance(item[path], str)]
        own = {
            at: placements[at].span for at in numbers if at in placements and placements[at].is_own
        }
        # Where the row has what the item needs, the lines below it belong to something else.
        row = {number.span for number in numbers_in(source, name, REST_OF_A_ROW)}
        if any(span in row and not can_be_empty(at) for at, span in own.items()):
            own = {at: span for at, span in own.items() if span[0] <= max(row)[1]}
        strays += [path for path in numbers if can_be_empty(path) and path not in own]
    if strays:
        pointers = [pointer(path) for path in strays]
        message = f"Left empty, since the item's own lines do not give them: {named(pointers)}."
        session.note(NoteKind.GUESS, message, *pointers)
    nulled = {path for path in strays if path[-1] in expected.within(path[:-1]).required}
    return answer.without(set(strays) - nulled, nulled)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()
