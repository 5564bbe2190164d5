"""Decides what a run of closing brackets closes, where one is stray, missing or of the wrong kind.

What follows the run shows where the writer meant to be: a key belongs in an object, and another
value in a list. The brackets that the rest of the text leaves unmatched show how deep.
"""

import re
from difflib import SequenceMatcher

from structgen.repair.scanner import JsonScanner

BRACKET = re.compile(r'"(?:\\.|[^"\\\n])*"|([{\[])|([}\]])')
"""An opening bracket (group 1), a closing one (group 2), or a string that may hide either."""

_RUN = re.compile(r"(?:\s*[}\]])*")
_QUOTED_KEY = r"""(?:"(?:\\.|[^"\\\n])*"|'[^'\n]*')\s*:"""
_QUOTED_MEMBER = re.compile(rf"\s*(,)?\s*{_QUOTED_KEY}")
_BARE_MEMBER = re.compile(r"\s*,\s*[^\W\d][\w-]*\s*:\s")
_CONTAINER = re.compile(r"\s*,\s*[{\[]")
_ITEM = re.compile(r"\s*,\s*[^\s,}\]]")


def close_brackets(scanner: JsonScanner, awaited: str) -> int:
    """Move past the closing brackets here, and return how many containers they close.

    `awaited` has the closing bracket of each open container, the innermost first. There may be no
    bracket to move past and still a container to close, as in `[1, 2, "total": 3`.
    """
    start = scanner.position
    run = "".join(scanner.take(_RUN).split())
    holder = _next_holder(scanner, awaited, run)
    if awaited.startswith(run) and (not holder or awaited[len(run) :].startswith(holder)):
        return len(run)
    if not holder and run.startswith(awaited):
        scanner.record("Removed closing brackets that close nothing.")
        return len(awaited)
    rest = unmatched_closers(scanner)
    if holder:
        count = _count_before(holder, awaited, run, rest)
    else:
        count = None if rest or scanner.sees(_ITEM) else len(awaited)
    if count is None:
        if not run:
            return 0  # The parser names the fault better.
        raise scanner.refusal(f"there is no telling what {run} closes", start)
    meant = awaited[:count]
    fix = (
        f"read {run} as {meant}" if run and meant else f"removed {run}" if run else f"added {meant}"
    )
    scanner.warn(f"{fix}, since the brackets do not match; check the nesting", start)
    return count


def _next_holder(scanner: JsonScanner, awaited: str, run: str) -> str:
    """Return the closing bracket of the kind of container that the next entry needs, if any."""
    member = scanner.sees(_QUOTED_MEMBER) or (scanner.sees(_BARE_MEMBER) if run else None)
    if run.startswith(awaited):
        # The value seems whole, and prose or another value may follow it.
        if member and member.groups() == (",",):
            return "}"
        goes_on = member or (awaited[-1] == "]" and scanner.sees(_ITEM))
        return ("}" if member else "]") if goes_on and _has_surplus(scanner) else ""
    if member:
        return "}"
    is_item = scanner.sees(_CONTAINER) or (not awaited.startswith(run) and scanner.sees(_ITEM))
    return "]" if is_item else ""


def _count_before(holder: str, awaited: str, run: str, rest: str) -> int | None:
    """Return how many containers to close to reach a `holder`, or None if nothing decides it."""
    counts = [count for count, closer in enumerate(awaited) if closer == holder]
    if balanced := [count for count in counts if awaited[count:] == rest]:
        return balanced[0]
    edits = {count: _edits(run, awaited[:count]) for count in counts}
    fewest = [count for count in counts if edits[count] == min(edits.values())]
    return fewest[0] if len(fewest) == 1 else None


def _edits(written: str, meant: str) -> int:
    changes = SequenceMatcher(None, written, meant).get_opcodes()
    return sum(max(b - a, d - c) for tag, a, b, c, d in changes if tag != "equal")


def _has_surplus(scanner: JsonScanner) -> bool:
    """Return whether the rest closes more than it opens. Counting first is quicker."""
    rest = scanner.text[scanner.position : scanner.end]
    surplus = rest.count("]") + rest.count("}") - rest.count("[") - rest.count("{")
    return surplus > 0 and bool(unmatched_closers(scanner))


def unmatched_closers(scanner: JsonScanner) -> str:
    """Return the closing brackets in the rest of the text that nothing there opens."""
    depth, closers = 0, []
    for token in BRACKET.finditer(scanner.text, scanner.position, scanner.end):
        if token[2] and not depth:
            closers.append(token[2])
        else:
            depth += bool(token[1]) - bool(token[2])
    return "".join(closers)
