"""Draws random sentences of a grammar: short, mostly printable, and always finished."""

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
_DIGITS = CharSet.between("0", "9")
_EXPONENT = CharSet.of("Ee")
_MINUS = CharSet.of("-")
_PUNCTUATION = string.punctuation.replace("\\", "")
_DRAWS_FOR_A_LETTER = 30
_MOST_WEIGHT = 8.0
_WEIGHT_OF_MINUS = 0.3
_LEAST_WEIGHT = 0.002

_LARGEST_COUNT = 2**64

MAX_COST = 5_000_000
_RANDOM_STEPS = 5_000
_MOST_EXTRA_COST = 10_000
_CHANCE_TO_NEST_AGAIN = 0.4
_NON_LITERAL_WEIGHT = 2.5
_LOOKAHEAD = 6
_ITEM_COUNTS = (0, 1, 1, 2, 2, 3)
_LETTER_COUNTS = (3, 4, 5, 6, 7, 8, 9, 10, 12, 14)


@lru_cache(maxsize=4096)
def _preferred(members: CharSet) -> str:
    for group in (string.ascii_letters + string.digits, _PUNCTUATION, " "):
        if found := "".join(character for character in group if character in members):
            return found
    return ""


@lru_cache(maxsize=4096)
def _spells_words(members: CharSet) -> bool:
    return not _LOWER_CASE - members


@lru_cache(maxsize=4096)
def _character_weight(members: CharSet) -> float:
    """Weigh an option by the characters it begins with. Escapes and controls weigh little."""
    if members == _EXPONENT:
        return _LEAST_WEIGHT
    if members == _MINUS:
        return _WEIGHT_OF_MINUS
    if preferred := _preferred(members):
        return min(len(preferred), _MOST_WEIGHT)
    return 1.0 if members.ranges[-1][1] > 0xA0 else _LEAST_WEIGHT


def plainest_character(members: CharSet) -> str:
    return _preferred(members)[:1] or chr(members.ranges[0][0])


def _pick_character(members: CharSet, before: str, rng: random.Random) -> str:
    """Pick a character to follow `before`, making something like a word where the set allows."""
    if _spells_words(members):
        if before[-4:].isalpha() and " " in members and rng.random() < 0.15:
            return " "
        return rng.choice(_VOWELS if before and before[-1] in _CONSONANTS else _CONSONANTS)
    if preferred := _preferred(members):
        return rng.choice(preferred)
    draws = (chr(rng.randint(*rng.choice(members.ranges))) for _ in range(_DRAWS_FOR_A_LETTER))
    return next(filter(str.isprintable, draws), chr(members.ranges[-1][1]))


class MinimumCosts:
    """The cost of the cheapest derivation of each rule, in characters written and rules entered.

    Entering a rule costs one, so the cheapest option never loops. The cost is infinite where there
    is no sentence, or none without token ids, which only a model can spell.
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
        cost = float(self.of(body))
        if cost >= self._of_rule.get(name, math.inf):
            return False
        self._of_rule[name] = cost
        return True


def sentence(grammar: Grammar, rng: random.Random) -> str:
    """Draw one sentence. To draw many from one grammar, keep a `SentenceSampler`."""
    return SentenceSampler(grammar).sentence(rng)


class SentenceSampler:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self.costs = MinimumCosts(grammar)
        self._weights: dict[int, list[float]] = {}
        self._starts: dict[tuple[str, int], CharSet] = {}

    def sentence(self, rng: random.Random, variety: float = 0.0) -> str:
        """Draw a sentence. As `variety` goes from 0 to 1, lengths and characters vary more."""
        self._check_cost()
        parts: list[str] = []
        recent = ""
        for leaf in self.leaves(Ref(ROOT), rng, variety, _RANDOM_STEPS):
            if isinstance(leaf, Literal):
                parts.append(leaf.text)
            elif rng.random() < variety:
                parts.append(_pick_character(_some_of(leaf.members, rng), "", rng))
            else:
                parts.append(_pick_character(leaf.members, recent, rng))
            recent = (recent + parts[-1])[-4:]
        return "".join(parts)

    def leaves(
        self, expr: Expr, rng: random.Random | None, variety: float, random_steps: int
    ) -> Iterator[Literal | Chars]:
        """Yield the literals and classes of a random derivation of `expr`.

        After `random_steps` steps, or with no `rng`, it takes the cheapest way to the end.
        """
        # A name in `pending` marks the end of that rule. A part with no generator takes the
        # cheapest derivation, and so does everything inside it.
        pending: list[tuple[Expr | str, random.Random | None]] = [(expr, rng)]
        inside: Counter[str] = Counter()
        steps = 0
        while pending:
            part, part_rng = pending.pop()
            steps += 1
            part_rng = part_rng if steps < random_steps else None
            if isinstance(part, Literal | Chars):
                yield part
            elif isinstance(part, str):
                inside[part] -= 1
            elif isinstance(part, Ref):
                if pending and isinstance(finished := pending[-1][0], str):
                    inside[finished] -= 1
                    pending.pop()
                if part_rng and part_rng.random() >= _CHANCE_TO_NEST_AGAIN ** inside[part.name]:
                    part_rng = None
                inside[part.name] += 1
                pending += [(part.name, None), (self._grammar[part.name], part_rng)]
            else:
                pending += [
                    (inner, part_rng) for inner in reversed(self._expand(part, part_rng, variety))
                ]

    def _check_cost(self) -> None:
        cost = self.costs.of(Ref(ROOT))
        if cost == math.inf:
            raise ConstraintError(
                "The grammar has no sentence that can be written without a model's token ids.",
                hint="Write tokens by name, as in <think>, or as text.",
            )
        if cost > MAX_COST:
            raise ConstraintError(
                f"The shortest answer takes over {MAX_COST:,} characters and rules to write.",
                hint="Lower the minimum lengths and counts.",
            )

    def _expand(
        self,
        expr: Sequence | Choice | Repeat | Token,
        rng: random.Random | None,
        variety: float,
    ) -> tuple[Expr, ...]:
        if isinstance(expr, Sequence):
            return expr.items
        if isinstance(expr, Token):
            return (text_of(expr),)
        if isinstance(expr, Repeat):
            return (expr.item,) * (self._count(expr, rng, variety) if rng else expr.least)
        if rng is None:
            return (min(expr.options, key=self.costs.of),)
        weights = self._weights_of(expr)
        if rng.random() < variety:
            weights = [bool(weight) for weight in weights]
        return (rng.choices(expr.options, weights)[0],)

    def _weights_of(self, expr: Choice) -> list[float]:
        if id(expr) not in self._weights:
            costs = [self.costs.of(option) for option in expr.options]
            limit = min(costs) + _MOST_EXTRA_COST
            self._weights[id(expr)] = [
                self._option_weight(option) if cost <= limit else 0
                for option, cost in zip(expr.options, costs, strict=True)
            ]
        return self._weights[id(expr)]

    def _count(self, expr: Repeat, rng: random.Random, variety: float) -> int:
        cost, start = self.costs.of(expr.item), self._start(expr.item, _LOOKAHEAD)
        if cost > _MOST_EXTRA_COST:
            return expr.least
        if rng.random() < variety:
            extra = int(rng.expovariate(0.15))
        elif start and _character_weight(start) == _LEAST_WEIGHT:
            extra = 0
        elif start == _MINUS or (start and start.ranges[-1][1] <= ord(" ")):
            extra = not expr.least and rng.random() < 0.2
        elif expr.most == 1:
            extra = rng.random() < 0.6
        else:
            letters = cost <= 3 and _spells_words(start)
            extra = rng.choice(_LETTER_COUNTS if letters else _ITEM_COUNTS)
        if expr.most is not None and expr.least + extra > expr.most:
            return rng.randint(min(expr.least + 1, expr.most), expr.most)
        return expr.least + extra

    def _option_weight(self, option: Expr) -> float:
        start = self._start(option, _LOOKAHEAD)
        if (
            isinstance(option, Sequence)
            and Chars(_EXPONENT) in option.items
            and not start - _DIGITS
        ):
            return _LEAST_WEIGHT
        weight = _character_weight(start) if start else 1.0
        if isinstance(option, Ref) and not _spells_words(start):
            weight = min(weight, 1.0)
        return weight if isinstance(option, Literal) else weight * _NON_LITERAL_WEIGHT

    def _start(self, expr: Expr, rules: int) -> CharSet:
        """Approximate the FIRST set of `expr`, looking no more than `rules` rules deep."""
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
    """Return a random slice of the printable ASCII in `members`, or all members if it is empty."""
    low = rng.randint(ord(" "), ord("~"))
    return members & CharSet(((low, min(low + 8, ord("~"))),)) or members
