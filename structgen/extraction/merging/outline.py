"""What a schema says about one place in a value, as far as merging needs to know."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from structgen.text.exact_json import Json

BRANCHES = ("allOf", "anyOf", "oneOf")


def local_target(root: Json, reference: Json) -> Json:
    """What a `$ref` of the form "#/a/b" points to; None for any other."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    target = root
    for escaped in unquote(reference).split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return target


def types_of(schema: Json) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


@dataclass(frozen=True)
class Outline:
    """The subschemas that may apply at one place. Only validation decides which do."""

    root: Json
    schemas: tuple[Json, ...]

    def member(self, key: str) -> "Outline":
        declared = (facet.get("properties", {}) for facet in self._facets())
        return Outline(self.root, tuple(members[key] for members in declared if key in members))

    def item(self) -> "Outline":
        return Outline(self.root, tuple(self._values("items")))

    def without_null(self) -> "Outline":
        """For a value that is there: "this or null" is then no choice at all."""
        choices = (*self._values("anyOf"), *self._values("oneOf"))
        others = ([each for each in choice if each != {"type": "null"}] for choice in choices)
        return Outline(self.root, (*self.schemas, *(one[0] for one in others if len(one) == 1)))

    def keys(self) -> list[str]:
        return [key for members in self._values("properties") for key in members]

    def required(self) -> list[str]:
        """Not counting what only one of several alternatives requires."""
        lists = (facet.get("required") for facet in self._facets(sure=True))
        return [key for keys in lists if isinstance(keys, list) for key in keys]

    def is_a(self, kind: str) -> bool:
        return any(kind in types_of(facet) for facet in self._facets())

    def is_tuple(self) -> bool:
        places = [*self._values("prefixItems"), *self._values("items")]
        return any(isinstance(each, list) for each in places)

    def is_set(self) -> bool:
        return any(self._values("uniqueItems"))

    def allows_null(self) -> bool:
        verdicts = [verdict for f in self._facets() if (verdict := _on_null(f)) is not None]
        sure = (_on_null(facet) for facet in self._facets(sure=True))
        return False not in sure and (not verdicts or any(verdicts))

    def _values(self, keyword: str) -> Iterator[Json]:
        return (facet[keyword] for facet in self._facets() if keyword in facet)

    def _facets(self, *, sure: bool = False) -> Iterator[Json]:
        """Through references and branches; if `sure`, not into a choice of several."""
        waiting, seen = list(self.schemas), set()
        for schema in waiting:
            if not isinstance(schema, dict) or id(schema) in seen:
                continue
            seen.add(id(schema))
            yield schema
            waiting.append(local_target(self.root, schema.get("$ref")))
            for keyword in BRANCHES:
                if not sure or keyword == "allOf":
                    waiting += schema.get(keyword, [])


def _on_null(schema: Json) -> bool | None:
    """Whether the schema's own keywords admit null; None where they do not say."""
    if "const" in schema:
        return schema["const"] is None
    if "enum" in schema:
        return None in schema["enum"]
    return "null" in types_of(schema) if "type" in schema else None
