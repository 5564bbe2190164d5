"""Names for columns, tables and sheets, which a database or a workbook needs to be distinct."""

import itertools


class Names:
    """Case tells no two apart. `longest` counts UTF-16 code units, as Excel does."""

    def __init__(self, *reserved: str, longest: int | None = None) -> None:
        self._taken = {name.casefold() for name in reserved}
        self._longest = longest

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._taken

    def claim(self, wanted: str) -> str:
        """The name itself if it is free, or else with `_2`, `_3` and so on."""
        wanted = wanted.replace("\0", "\ufffd") or "_"
        suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        candidates = (self._fitted(wanted, suffix) for suffix in suffixes)
        name = next(candidate for candidate in candidates if candidate not in self)
        self._taken.add(name.casefold())
        return name

    def _fitted(self, stem: str, suffix: str) -> str:
        if self._longest is None:
            return stem + suffix
        return cut_to_units(stem, self._longest - len(suffix)) + suffix


def cut_to_units(text: str, most: int) -> str:
    """As much of the text as fits in this many UTF-16 code units."""
    return text.encode("utf-16-le")[: 2 * most].decode("utf-16-le", "ignore")
