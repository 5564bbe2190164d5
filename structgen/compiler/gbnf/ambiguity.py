"""Finds texts on which llama.cpp's stacks multiply until it hangs.

Ambiguity is undecidable, so this is a bounded search: it runs the grammar as llama.cpp would, with
a stack for each way to read the text so far, round each loop for as long as the stacks grow.
What it reports is real, but it can miss what only an unusual text brings out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from structgen.compiler.gbnf.lettering import plainest
from structgen.compiler.gbnf.probes import Probe, Probes
from structgen.compiler.gbnf.steps import Call, Step, Steps
from structgen.compiler.gbnf.tree import Chars, Grammar, Literal, Ref, origin
from structgen.text.charset import CharSet

# llama.cpp compares every stack with every other at each character.
_TOO_MANY_STACKS = 3_000
_STACKS_PER_STEP = 4
_WORK_PER_CHARACTER = 100_000
_WORK_IN_ALL = 600_000


@dataclass(frozen=True, slots=True)
class Ambiguity:
    """After `text`, llama.cpp would hold `stacks` stacks, which part ways in `rule`."""

    rule: str
    text: str
    stacks: int


@dataclass(eq=False, slots=True)
class _Stack:
    top: Step
    below: _Stack | None


def ambiguity(grammar: Grammar) -> Ambiguity | None:
    """No rule or repeat of `grammar` may come round without reading a character."""
    return next(ambiguities(grammar, Probes(grammar)), None)


def ambiguities(
    grammar: Grammar, probes: Iterable[Probe], most_work: int = _WORK_IN_ALL
) -> Iterator[Ambiguity]:
    machine = _Machine(grammar)
    for probe in probes:
        if found := machine.run(probe):
            yield found
        if machine.work > most_work:
            break


class _Machine:
    def __init__(self, grammar: Grammar) -> None:
        self._steps = Steps(grammar)
        self._stacks: dict[tuple[Step, _Stack | None], _Stack] = {}
        self.work = 0

    def run(self, probe: Probe) -> Ambiguity | None:
        wanted = list(_character_sets(probe.text))
        stacks = self._settled([self._push(self._steps.first(probe.start, probe.rule), None)])
        text, earlier_peak = "", 0
        for _ in range(probe.rounds):
            peak = 0
            for members in wanted:
                text += _most_welcome(members, stacks)
                stacks = self._settled(self._after(text[-1], stacks))
                peak = max(peak, len(stacks))
                if _crowded(stacks):
                    return Ambiguity(origin(_where_they_part(stacks)), text, len(stacks))
                if self.work > 2 * _WORK_IN_ALL:
                    return None
            if peak <= earlier_peak or (isinstance(probe.start, Ref) and not _has_twins(stacks)):
                break
            earlier_peak = peak
        return None

    def _push(self, step: Step | None, below: _Stack | None) -> _Stack | None:
        if step is None:
            return below
        if (stack := self._stacks.get((step, below))) is None:
            stack = self._stacks[step, below] = _Stack(step, below)
        return stack

    def _after(self, character: str, stacks: list[_Stack]) -> Iterator[_Stack | None]:
        for stack in stacks:
            if isinstance(members := stack.top.action, CharSet) and character in members:
                yield self._push(stack.top.then, stack.below)

    def _settled(self, stacks: Iterable[_Stack | None]) -> list[_Stack]:
        """The stacks that `stacks` become, each of which waits for a character."""
        pending, waiting = list(stacks), []
        seen: set[_Stack] = set()
        while pending and len(seen) < _WORK_PER_CHARACTER:
            stack = pending.pop()
            if stack is None or stack in seen:
                continue
            seen.add(stack)
            if isinstance(call := stack.top.action, Call):
                below = self._push(stack.top.then, stack.below)
                pending += [self._push(option, below) for option in self._steps.options(call)]
            else:
                waiting.append(stack)
        self.work += 1 + len(seen)
        return waiting


def _character_sets(text: Iterable[Literal | Chars]) -> Iterator[CharSet | str]:
    for leaf in text:
        yield from leaf.text if isinstance(leaf, Literal) else [leaf.members]


def _most_welcome(members: CharSet | str, stacks: list[_Stack]) -> str:
    """A character of `members` that keeps many of `stacks` alive."""
    if isinstance(members, str):
        return members
    for step in dict.fromkeys(stack.top for stack in stacks):
        if isinstance(step.action, CharSet):
            members = members & step.action or members
    return plainest(members)


def _has_twins(stacks: list[_Stack]) -> bool:
    """Unless two stacks enter a rule together, nesting it again cannot multiply them."""
    return len({stack.top for stack in stacks}) < len(stacks)


def _crowded(stacks: list[_Stack]) -> bool:
    """A wide choice makes many stacks too, but at as many different steps."""
    if len(stacks) < _TOO_MANY_STACKS:
        return False
    return len(stacks) > _STACKS_PER_STEP * len({stack.top for stack in stacks})


def _where_they_part(stacks: list[_Stack]) -> str:
    """The rule of the outermost step that is not the same in all `stacks`."""
    rows = [_from_bottom(stack) for stack in stacks]
    for level in range(min(map(len, rows))):
        steps = [row[level] for row in rows]
        if any(step is not steps[0] for step in steps):
            return min(step.rule for step in steps)
    return rows[0][-1].rule


def _from_bottom(stack: _Stack | None) -> list[Step]:
    steps = []
    while stack:
        steps.append(stack.top)
        stack = stack.below
    return steps[::-1]
