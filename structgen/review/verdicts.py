"""Reads a value that the page has edited, and checks it against the batch's constraint."""

import re
from dataclasses import dataclass

from structgen.batch.store.corrections import Corrector
from structgen.batch.store.differences import overlap
from structgen.batch.store.run_config import RunConfig
from structgen.errors import UsageError
from structgen.extraction.requirements import Requirement, unmet
from structgen.review.doubts import failed_check_in_words
from structgen.review.forms import Node
from structgen.text.exact_json import Json, loads, pointer

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_NOT_FILLED = "Fill this in."


class EditedValue:
    """The JSON that a node from the page stands for, without the parts that are removed.

    A place that holds no JSON yet is null in `value`, and is listed in `gaps`. The page counts
    removed items in its pointers, so `page_pointers` has its pointer for each one in `value`.
    """

    def __init__(self, node: Json) -> None:
        self.gaps: list[str] = []
        self.page_pointers: dict[str, str] = {}
        try:
            self.value = self._read(node, "", "")
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            raise UsageError("The page sent a value that is malformed.") from None

    def _read(self, node: Node, at: str, on_page: str) -> Json:
        self.page_pointers[at] = on_page
        kind = node["type"]
        if kind in ("array", "object"):
            found: dict[str | int, Json] = {}
            for index, part in enumerate(node["parts"]):
                if not part.get("removed"):
                    step, own = (part["key"],) * 2 if kind == "object" else (len(found), index)
                    found[step] = self._read(part, at + pointer([step]), on_page + pointer([own]))
            return found if kind == "object" else list(found.values())
        if kind == "string":
            return "" + node["text"]
        if kind == "unfilled" or (kind == "number" and not _NUMBER.fullmatch(node["text"])):
            self.gaps.append(on_page)
            return None
        return loads(node["text"])


@dataclass(frozen=True)
class EditVerdict:
    """What is wrong with a value, by the page's pointers.

    `problems` break the constraint. `checks` are the failed requirements, each with the fields
    that it names. They only warn, since a person may find that the document itself fails one.
    """

    problems: dict[str, str]
    checks: list[dict[str, Json]]


class EditChecker:
    """Checks edited values against a batch's constraint and requirements."""

    def __init__(self, config: RunConfig) -> None:
        self._corrector = Corrector(config)
        self._requirements = [Requirement(*each) for each in config.require]

    def verdict(self, edited: EditedValue, text: str) -> EditVerdict:
        problems = {
            edited.page_pointers.get(problem.pointer, ""): f"This {problem.message}."
            for problem in self._corrector.problems(edited.value)
        }
        problems |= dict.fromkeys(edited.gaps, _NOT_FILLED)
        # A check says nothing until the fields that it names are valid.
        checks = [
            check
            for check in self.failed_checks(edited.value, text)
            if not any(overlap(named, at) for named in check["at"] for at in problems)
        ]
        return EditVerdict(problems, checks)

    def failed_checks(self, value: Json, text: str) -> list[dict[str, Json]]:
        return [
            {"says": failed_check_in_words(each.message), "at": _fields_named(each, value) or [""]}
            for each in self._requirements
            if unmet([each], value, text)
        ]


def _fields_named(requirement: Requirement, value: Json) -> list[str]:
    keys = value if isinstance(value, dict) else ()
    named = (
        key for key in keys if re.search(rf'(\.|\["|\."){re.escape(key)}\b', requirement.expression)
    )
    return [pointer([key]) for key in named]
