"""Names of columns and attachments, which people repeat freely."""

from collections import Counter
from collections.abc import Iterable


def distinct(names: Iterable[str]) -> list[str]:
    """A repeat gets a number: "Note", "Note (2)". Empty names stay empty."""
    result: list[str] = []
    taken: set[str] = set()
    uses: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique and unique in taken:
            uses[name] += 1
            unique = f"{name} ({uses[name] + 1})"
        taken.add(unique)
        result.append(unique)
    return result
