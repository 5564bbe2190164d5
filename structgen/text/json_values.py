"""Walking and pruning JSON values, and reading the finished part of an unfinished JSON text."""

from collections.abc import Collection, Iterator

from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import value_spans

JsonPath = tuple[str | int, ...]


def leaves(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Yield each scalar and each empty container, with its path."""
    if isinstance(value, dict | list) and value:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, step))
    else:
        yield path, value


def pruned(
    value: Json, removed: Collection[JsonPath], nulled: Collection[JsonPath] = ()
) -> tuple[Json, dict[JsonPath, JsonPath]]:
    """Return a copy without some parts and with others null, and each kept part's new path."""
    moves: dict[JsonPath, JsonPath] = {}

    def copy(part: Json, old: JsonPath, new: JsonPath) -> Json:
        if old in nulled:
            return None
        moves[old] = new
        if isinstance(part, dict):
            keys = [key for key in part if (*old, key) not in removed]
            return {key: copy(part[key], (*old, key), (*new, key)) for key in keys}
        if isinstance(part, list):
            kept = [index for index in range(len(part)) if (*old, index) not in removed]
            return [copy(part[index], (*old, index), (*new, to)) for to, index in enumerate(kept)]
        return part

    return copy(value, (), ()), moves


def finished_part(text: str) -> Json:
    """Return the values that the start of a JSON text has finished, or None if there are none."""
    spans = [
        span
        for span in value_spans(text)
        if not span.is_open_string and (span.end < len(text) or text[-1] in '"]}')
    ]
    if not spans:
        return None
    closers = ("]" if isinstance(step, int) else "}" for step in reversed(spans[-1].path))
    try:
        return exact_json.loads(text[: spans[-1].end] + "".join(closers))
    except ValueError:  # A server may send any text.
        return None
