"""YAML as another way to write JSON: YAML 1.2's scalars, exact numbers, and no Python objects."""

import re
from contextlib import suppress
from typing import NoReturn

import yaml

from structgen.text.exact_json import Json, loads

_MOST_REPEATED_VALUES = 100_000
_LONG_TEXT = 20_000
_DEEPEST = 500
_CONSTANTS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_DECIMAL = re.compile(r"(?:\+|(-))?(?=\.?[0-9])([0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
# Where YAML needs a space, text copied from a web page often has a no-break one.
_LAYOUT = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)*(?:[\w$-]+:[ \xa0])?", re.MULTILINE)
_STANDARD = "tag:yaml.org,2002:"
_UNQUOTED = "?"
_TYPED_TAGS = {_UNQUOTED, *(_STANDARD + name for name in ("null", "bool", "int", "float"))}
_TAGS = {*_TYPED_TAGS, *(_STANDARD + name for name in ("str", "seq", "map"))}


class _Composer(yaml.BaseLoader):
    """A loader that leaves unquoted scalars untyped, since PyYAML would type them by YAML 1.1."""


class _QuickComposer(yaml.CBaseLoader):
    """The same on libyaml, which is ten times as fast."""


class TooManyValuesError(Exception):
    """A YAML text has more values than its reader will take."""


_Composer.add_implicit_resolver(_UNQUOTED, re.compile(""), None)
_QuickComposer.add_implicit_resolver(_UNQUOTED, re.compile(""), None)


def load_yaml(text: str, most_values: int | None = None) -> Json:
    """Parse YAML. `no`, `on` and `2026-01-01` are strings, and so is every key.

    Raise ValueError, with the line and column. For a long text with more than `most_values`, raise
    TooManyValuesError as soon as they have been counted.
    """
    text = _LAYOUT.sub(lambda layout: layout[0].replace("\xa0", " "), text)
    try:
        root = _compose(text, most_values)
        return None if root is None else _ValueBuilder().build(root)
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, [error.context, error.problem]))
        is_tab = r"character '\t'" in problem
        _refuse(error.problem_mark, "a tab stands where YAML needs spaces" if is_tab else problem)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ValueError(f"line {line}: YAML cannot hold U+{error.character:04X}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply, or an alias refers to itself") from None


def _compose(text: str, most_values: int | None) -> yaml.Node | None:
    # PyYAML's own parser explains errors better, and reads JSON's surrogate pairs.
    if len(text) > _LONG_TEXT:
        with suppress(yaml.YAMLError):
            _check_size(text, most_values)
            return yaml.compose(text, _QuickComposer)
    return yaml.compose(text, _Composer)


def _check_size(text: str, most_values: int | None) -> None:
    """Count values and levels without building any. Deep nesting would crash libyaml's composer."""
    is_mapping: list[bool] = []
    halves = 0  # A key and its value are one value in all, and an item is one too.
    for event in yaml.parse(text, _QuickComposer):
        if isinstance(event, yaml.CollectionEndEvent):
            is_mapping.pop()
        elif isinstance(event, yaml.NodeEvent):
            halves += 1 if is_mapping and is_mapping[-1] else 2
            if most_values is not None and halves > 2 * most_values:
                raise TooManyValuesError
            if isinstance(event, yaml.CollectionStartEvent):
                is_mapping.append(isinstance(event, yaml.MappingStartEvent))
                if len(is_mapping) > _DEEPEST:
                    raise RecursionError


class _ValueBuilder:
    def __init__(self) -> None:
        self._built: set[yaml.Node] = set()
        self._repeats = 0

    def build(self, node: yaml.Node) -> Json:
        self._repeats += node in self._built
        self._built.add(node)
        if self._repeats > _MOST_REPEATED_VALUES:
            _refuse(node.start_mark, f"aliases repeat more than {_MOST_REPEATED_VALUES:,} values")
        if node.tag not in _TAGS:
            _refuse(node.start_mark, f"the tag {node.tag} is not supported")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item) for item in node.value]
        return _typed(node.value) if node.tag in _TYPED_TAGS else _joined_surrogates(node.value)

    def _mapping(self, node: yaml.MappingNode) -> Json:
        inherited: dict[str, Json] = {}
        own: dict[str, Json] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                _refuse(key.start_mark, "a key must be text")
            if key.value == "<<" and key.tag == _UNQUOTED:
                inherited = self._merged(value) | inherited
            elif key.value in own:
                _refuse(key.start_mark, f"the key {key.value} appears twice")
            else:
                own[_joined_surrogates(key.value)] = self.build(value)
        return inherited | own

    def _merged(self, node: yaml.Node) -> dict[str, Json]:
        built = self.build(node)
        merged: dict[str, Json] = {}
        for source in built if isinstance(built, list) else [built]:
            if not isinstance(source, dict):
                _refuse(node.start_mark, "<< can merge only mappings")
            merged |= {key: value for key, value in source.items() if key not in merged}
        return merged


def _typed(text: str) -> Json:
    if number := _DECIMAL.fullmatch(text):
        sign, whole, fraction, exponent = number.groups("")
        fraction = ".0" if fraction == "." else fraction
        return loads(sign + (whole.lstrip("0") or "0") + fraction + exponent)
    return int(text, 0) if _OTHER_BASE.fullmatch(text) else _CONSTANTS.get(text, text)


def _joined_surrogates(text: str) -> str:
    """PyYAML reads JSON's `\\ud83d\\ude00` as two characters."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _refuse(mark: yaml.Mark | None, problem: str) -> NoReturn:
    where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
    raise ValueError(where + problem) from None
