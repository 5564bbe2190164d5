"""Random sentences of a grammar: short, mostly printable, and always finished."""

import math
import random
import string
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from structgen.compiler.gbnf.analysis import components, leftmost, reference_graph
from structgen.compiler.gbnf.match import text_of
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

_CONSONANTS, _VOWELS = "bcdfghklmnprstv", "aeiou"
_LOWER_CASE = CharSet.between("a", "z")
DIGITS = CharSet.between("0", "9")
EXPONENT = CharSet.of("Ee")
MINUS = CharSet.of("-")
_PUNCTUATION = string.punctuation.replace("\\", "")
_DRAWS_FOR_A_LETTER = 30
_MOST_APPEAL = 8.0
_APPEAL_OF_MINUS = 0.3
LEAST_WEIGHT = 0.002


@lru_cache(maxsize=4096)
def _favourites(members: CharSet) -> str:
    for group in (string.ascii_letters + string.digits, _PUNCTUATION, " "):
        if found := "".join(character for character in group if character in members):
            return found
    return ""


@lru_cache(maxsize=4096)
def spells_words(members: CharSet) -> bool:
    return not _LOWER_CASE - members


@lru_cache(maxsize=4096)
def character_weight(members: CharSet) -> float:
    """The weight of an option that begins with `members`. Escapes and controls weigh little."""
    if members == EXPONENT:
        return LEAST_WEIGHT
    if members == MINUS:
        return _APPEAL_OF_MINUS
    if favourites := _favourites(members):
        return min(len(favourites), _MOST_APPEAL)
    return 1.0 if members.ranges[-1][1] > 0xA0 else LEAST_WEIGHT


def plainest_character(members: CharSet) -> str:
    return _favourites(members)[:1] or chr(members.ranges[0][0])


def pick_character(members: CharSet, before: str, rng: random.Random) -> str:
    """A character to follow `before`: of something like a word, where the set allows."""
    if spells_words(members):
        if before[-4:].isalpha() and " " in members and rng.random() < 0.15:
            return " "
        return rng.choice(_VOWELS if before and before[-1] in _CONSONANTS else _CONSONANTS)
    if favourites := _favourites(members):
        return rng.choice(favourites)
    draws = (chr(rng.randint(*rng.choice(members.ranges))) for _ in range(_DRAWS_FOR_A_LETTER))
    return next(filter(str.isprintable, draws), chr(members.ranges[-1][1]))


_LARGEST_COUNT = 2**64


class MinimumCosts:
    """Effort counts characters and rules entered, so the easiest option never goes in a circle.

    It is infinite where there is no sentence, or none but by token ids, which only a model spells.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._of_rule: dict[str, float] = {}
        graph = reference_graph(grammar)
        users: defaultdict[str, list[str]] = defaultdict(list)
        for group in components(graph):
            for name in group:
                for used in graph[name]:
                    users[used].append(name)
            stale = dict.fromkeys(reversed(group))
            while stale:
                lowered = [name for name in stale if self._lower(name, grammar[name])]
                stale = {user: None for name in lowered for user in users[name]}

    def of(self, expr: Expr) -> float:
        if isinstance(expr, Literal):
            return len(expr.text)
        if isinstance(expr, Ref):
            return 1 + self._of_rule.get(expr.name, math.inf)
        if isinstance(expr, Sequence):
            return sum(map(self.of, expr.items))
        if isinstance(expr, Choice):
            return min(map(self.of, expr.options), default=math.inf)
        if isinstance(expr, Repeat):
            count = float(min(expr.least, _LARGEST_COUNT))
            return count * (1 + self.of(expr.item)) if count else 0
        return math.inf if isinstance(expr, Token) and expr.spelling.startswith("<[") else 1

    def _lower(self, name: str, body: Expr) -> bool:
        effort = float(self.of(body))
        if effort >= self._of_rule.get(name, math.inf):
            return False
        self._of_rule[name] = effort
        return True


MAX_COST = 5_000_000
_STEPS_AT_LEISURE = 5_000
_DETOUR = 10_000
_CHANCE_TO_NEST_AGAIN = 0.4
_VARIETY = 2.5
_LOOKAHEAD = 6
_ITEM_COUNTS = (0, 1, 1, 2, 2, 3)
_LETTER_COUNTS = (3, 4, 5, 6, 7, 8, 9, 10, 12, 14)


def sentence(grammar: Grammar, rng: random.Random) -> str:
    """For many sentences of one grammar, keep a `Sampler`."""
    return SentenceSampler(grammar).sentence(rng)


class SentenceSampler:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self.efforts = MinimumCosts(grammar)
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
                pieces.append(pick_character(_some_of(leaf.members, rng), "", rng))
            else:
                pieces.append(pick_character(leaf.members, recent, rng))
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
        if effort > MAX_COST:
            raise ConstraintError(
                f"The shortest answer takes over {MAX_COST:,} characters and rules to write.",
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
        elif start and character_weight(start) == LEAST_WEIGHT:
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
            return LEAST_WEIGHT
        weight = character_weight(start) if start else 1.0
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
