"""Random sentences of a grammar: short, mostly printable, and always finished."""

import math
import random
from collections import Counter
from collections.abc import Iterator

from structgen.compiler.gbnf.analysis import leftmost
from structgen.compiler.gbnf.lettering import (
    DIGITS,
    EXPONENT,
    LEAST_APPEAL,
    MINUS,
    appeal,
    pick,
    spells_words,
)
from structgen.compiler.gbnf.shortest import Efforts
from structgen.compiler.gbnf.steps import text_of
from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Sequence,
    Token,
    parts_of,
)
from structgen.errors import ConstraintError
from structgen.text.charset import CharSet

MAX_EFFORT = 5_000_000
_STEPS_AT_LEISURE = 5_000
_DETOUR = 10_000
_CHANCE_TO_NEST_AGAIN = 0.4
_VARIETY = 2.5
_LOOKAHEAD = 6
_ITEM_COUNTS = (0, 1, 1, 2, 2, 3)
_LETTER_COUNTS = (3, 4, 5, 6, 7, 8, 9, 10, 12, 14)


def sentence(grammar: Grammar, rng: random.Random) -> str:
    """For many sentences of one grammar, keep a `Sampler`."""
    return Sampler(grammar).sentence(rng)


class Sampler:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self.efforts = Efforts(grammar)
        self._weights: dict[int, list[float]] = {}
        self._starts: dict[tuple[str, int], CharSet] = {}

    def sentence(self, rng: random.Random, boldness: float = 0.0) -> str:
        """Pleasant at `boldness` 0; as it nears 1, lengths and characters grow more varied."""
        self._check_effort()
        pieces: list[str] = []
        recent = ""
        for leaf in self.leaves(Ref(ROOT), rng, boldness, _STEPS_AT_LEISURE):
            if isinstance(leaf, Literal):
                pieces.append(leaf.text)
            elif rng.random() < boldness:
                pieces.append(pick(_some_of(leaf.members, rng), "", rng))
            else:
                pieces.append(pick(leaf.members, recent, rng))
            recent = (recent + pieces[-1])[-4:]
        return "".join(pieces)

    def leaves(
        self, expr: Expr, rng: random.Random | None, boldness: float, leisure: int
    ) -> Iterator[Literal | Chars]:
        """A sentence of `expr` whose classes are still open; with no `rng`, the easiest one.

        After `leisure` steps it takes the easiest way to the end.
        """
        # A name in `pending` marks the end of that rule. Haste is for good, down a whole branch.
        pending: list[tuple[Expr | str, random.Random | None]] = [(expr, rng)]
        inside: Counter[str] = Counter()
        steps = 0
        while pending:
            part, luck = pending.pop()
            steps += 1
            luck = luck if steps < leisure else None
            if isinstance(part, Literal | Chars):
                yield part
            elif isinstance(part, str):
                inside[part] -= 1
            elif isinstance(part, Ref):
                if pending and isinstance(finished := pending[-1][0], str):
                    inside[finished] -= 1
                    pending.pop()
                if luck and luck.random() >= _CHANCE_TO_NEST_AGAIN ** inside[part.name]:
                    luck = None
                inside[part.name] += 1
                pending += [(part.name, None), (self._grammar[part.name], luck)]
            else:
                pending += [(inner, luck) for inner in reversed(self._expand(part, luck, boldness))]

    def _check_effort(self) -> None:
        effort = self.efforts.of(Ref(ROOT))
        if effort == math.inf:
            raise ConstraintError(
                "The grammar has no sentence that can be written without a model's token ids.",
                hint="Write tokens by name, as in <think>, or as text.",
            )
        if effort > MAX_EFFORT:
            raise ConstraintError(
                f"The shortest answer takes over {MAX_EFFORT:,} characters and rules to write.",
                hint="Lower the minimum lengths and counts.",
            )

    def _expand(
        self, expr: Sequence | Choice | Repeat | Token, rng: random.Random | None, boldness: float
    ) -> tuple[Expr, ...]:
        if isinstance(expr, Sequence):
            return expr.items
        if isinstance(expr, Token):
            return (text_of(expr),)
        if isinstance(expr, Repeat):
            return (expr.item,) * (self._count(expr, rng, boldness) if rng else expr.least)
        if rng is None:
            return (min(expr.options, key=self.efforts.of),)
        weights = self._weights_of(expr)
        if rng.random() < boldness:
            weights = [bool(weight) for weight in weights]
        return (rng.choices(expr.options, weights)[0],)

    def _weights_of(self, expr: Choice) -> list[float]:
        if id(expr) not in self._weights:
            efforts = [self.efforts.of(option) for option in expr.options]
            limit = min(efforts) + _DETOUR
            self._weights[id(expr)] = [
                self._appeal(option) if effort <= limit else 0
                for option, effort in zip(expr.options, efforts, strict=True)
            ]
        return self._weights[id(expr)]

    def _count(self, expr: Repeat, rng: random.Random, boldness: float) -> int:
        effort, start = self.efforts.of(expr.item), self._start(expr.item, _LOOKAHEAD)
        if effort > _DETOUR:
            return expr.least
        if rng.random() < boldness:
            extra = int(rng.expovariate(0.15))
        elif start and appeal(start) == LEAST_APPEAL:
            extra = 0
        elif start == MINUS or (start and start.ranges[-1][1] <= ord(" ")):
            extra = not expr.least and rng.random() < 0.2
        elif expr.most == 1:
            extra = rng.random() < 0.6
        else:
            letters = effort <= 3 and spells_words(start)
            extra = rng.choice(_LETTER_COUNTS if letters else _ITEM_COUNTS)
        if expr.most is not None and expr.least + extra > expr.most:
            return rng.randint(min(expr.least + 1, expr.most), expr.most)
        return expr.least + extra

    def _appeal(self, option: Expr) -> float:
        start = self._start(option, _LOOKAHEAD)
        if isinstance(option, Sequence) and Chars(EXPONENT) in option.items and not start - DIGITS:
            return LEAST_APPEAL
        weight = appeal(start) if start else 1.0
        if isinstance(option, Ref) and not spells_words(start):
            weight = min(weight, 1.0)
        return weight if isinstance(option, Literal) else weight * _VARIETY

    def _start(self, expr: Expr, rules: int) -> CharSet:
        """Roughly what `expr` begins with, looking no more than `rules` rules deep."""
        if isinstance(expr, Literal | Chars):
            return expr.members if isinstance(expr, Chars) else CharSet.of(expr.text[:1])
        if parts_of(expr):
            starts = (self._start(leaf, rules) for leaf in leftmost(expr, ()))
            return CharSet.of_ranges(pair for start in starts for pair in start.ranges)
        if not (isinstance(expr, Ref) and rules):
            return CharSet()
        if (key := (expr.name, rules)) not in self._starts:
            self._starts[key] = self._start(self._grammar[expr.name], rules - 1)
        return self._starts[key]


def _some_of(members: CharSet, rng: random.Random) -> CharSet:
    """A random part of the printable ASCII in `members`; all of `members` if that is none."""
    low = rng.randint(ord(" "), ord("~"))
    return members & CharSet(((low, min(low + 8, ord("~"))),)) or members
