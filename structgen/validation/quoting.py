"""Values as a message quotes them."""

from structgen.text.exact_json import Json, dumps

_LONGEST = 80


def shown(value: Json) -> str:
    try:
        text = dumps(value)
    except (TypeError, ValueError):  # A schema built in Python may hold anything.
        text = repr(value)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
