"""Support: the share of its confidence that a value keeps for how the document holds it."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from statistics import geometric_mean

from structgen.extraction.grounding.alignment import Placement, item_of
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.text.exact_json import Json
from structgen.text.json_values import JsonPath

_UNGROUNDED, _WEAKLY_GROUNDED = 0.1, 0.3


def own_support(
    values: Mapping[JsonPath, Json], placements: Mapping[JsonPath, Placement], source: SourceIndex
) -> dict[JsonPath, float]:
    """Return the support of each value that the document is expected to hold, taken alone."""
    return {path: _support_of(values[path], placements.get(path), source) for path in values}


def shared_support(
    values: Mapping[JsonPath, Json], placements: Mapping[JsonPath, Placement], source: SourceIndex
) -> dict[JsonPath, float]:
    """Return the support of each such value, where lists follow the document's rows.

    A model that has lost its place in a list copies fluently from the wrong lines, so its own
    probabilities say little. A value there shares the doubt of its item, and of those before it.
    """
    contested = bytearray(len(source.text))
    for (start, end), is_own in (placements[path] for path in values if path in placements):
        if not is_own:
            contested[start:end] = b"\1" * (end - start)
    own = own_support(values, placements, source)
    items: defaultdict[JsonPath, list[JsonPath]] = defaultdict(list)
    for path in filter(item_of, values):
        items[item_of(path)].append(path)
        if own[path] == 1 and contested.find(1, *placements[path].span) >= 0:
            own[path] = _WEAKLY_GROUNDED
    shared, least_by_list = dict(own), defaultdict[JsonPath, float](lambda: 1.0)
    for item, paths in items.items():
        for path in paths:
            siblings = [own[other] for other in paths if other != path]
            shared[path] *= geometric_mean(siblings or [1]) * least_by_list[item[:-1]]
        whole = geometric_mean(own[path] for path in paths)
        least_by_list[item[:-1]] = min(least_by_list[item[:-1]], whole)
    return shared


def _support_of(value: Json, placement: Placement | None, source: SourceIndex) -> float:
    if placement is None:
        return _UNGROUNDED
    written = source.written_at(placement.span)
    # Of the two readings of `1.250`, three decimal places are the rarer.
    is_rarer = isinstance(value, Decimal) and written is not None and len(written.readings) > 1
    is_rarer = is_rarer and value.as_tuple().exponent == -3
    return 1 if placement.is_own and not is_rarer else _WEAKLY_GROUNDED
