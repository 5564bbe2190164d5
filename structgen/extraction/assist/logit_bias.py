"""Logit bias inside a string: where the model wavers, the document and the examples decide.

Each cost is in nats and is taken from a token's logit, so a model that is sure has its way.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice, pairwise
from statistics import fmean

from structgen.engine.protocol import Prompt, Request, Sampling
from structgen.extraction.assist.plan import opening
from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.extraction.session import Session, Work
from structgen.extraction.task import Task
from structgen.text import exact_json
from structgen.text.dates import find_dates
from structgen.text.json_spans import ValueSpan, value_spans

_EDGE = ""
_SYMBOL = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
_LAST_WORD = re.compile(r"([^\W\d]+)[\W\d]*\Z")
_CUE_REACH = 30
_LONG_NUMBER = 5
# Nats for a value that is e times too long or short, and for one a whole document out of place.
_PER_LENGTH, _PER_DISTANCE = 2.0, 3.0
_SHORT_SHAPE = 3  # Symbols. A longer value has more chances to differ, so each counts for less.
_HOPELESS = 12.0
_MISCOPY = 2.0
_ECHO = 5.0
_NOT_A_DATE = 3.0
_COPY_UNDER_WAY = 8  # Characters. Before that, the model may be starting on words of its own.
_MOST_COST = 12.0
_FEWEST_EXAMPLES = 2
_MOST_OCCURRENCES = 32
_MOST_KEYS, _MOST_SAMPLE_TOKENS = 32, 64
_LONGEST_DATE = len('"September 30, 2026')
_DATE_NOTATION = re.compile(r"(\w)\1\W(\w)\2|8601")  # As YYYY-MM-DD and TT.MM.JJJJ are.
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{0,4}|.?)")
_Field = tuple[str | int, ...]


class BiasRules:
    """What a task says of its string fields: which are copied, and each one's span prior."""

    def __init__(self, task: Task) -> None:
        assert task.constraint
        self._expected = task.constraint.expected
        self._reworded: set[_Field] = set()
        shown: dict[_Field, list[tuple[str, list[Span]]]] = defaultdict(list)
        for example in task.examples:
            answer = exact_json.dumps(example.gold)
            for place in value_spans(answer):
                if answer[place.start] != '"' or not (value := _content(answer, place).strip()):
                    continue
                if spans := _spans(example.text, value, whole=True):
                    shown[_field(place)].append((example.text, spans))
                else:
                    self._reworded.add(_field(place))
        self.priors = {
            field: SpanPrior(found)
            for field, found in shown.items()
            if len(found) >= _FEWEST_EXAMPLES
        }
        self.is_copied = cache(self._is_copied)
        self.description = cache(self._description)

    @cached_property
    def undeclared_keys(self) -> list[str]:
        """The top-level copied strings whose form neither the schema nor the examples give."""
        return [
            key
            for key in self._expected.keys[:_MOST_KEYS]
            if self._expected.at(key).types - {"null"} == {"string"}
            if self.is_copied((key,)) and (key,) not in self.priors
            if not _DATE_NOTATION.search(self.description((key,)))
        ]

    def _description(self, field: _Field) -> str:
        return " ".join(map(str, self._expected.within(field).stated("description")))

    def _is_copied(self, field: _Field) -> bool:
        expected = self._expected.within(field)
        is_formed = expected.choices or expected.has_form
        return not (is_formed or field in self._reworded or False in expected.stated("x-verbatim"))


def find_date_keys(session: Session, keys: Sequence[str], blank: Prompt) -> Work[list[str]]:
    """Find the fields that mean a date, by what the model writes for each with no document.

    That works in whatever language the model can read, where a test of the field's name would not.
    """
    openings = tuple(f'{opening(key)} "' for key in keys)

    def is_enough(text: str) -> bool:
        *_, span = None, *value_spans(text)
        return span is not None and (
            not span.is_open_string or span.end - span.start > _LONGEST_DATE
        )

    request = Request(
        blank,
        sampling=Sampling(max_tokens=_MOST_SAMPLE_TOKENS),
        observer=is_enough,
        branches=openings,
    )
    completion = yield from session.ask(request, is_aside=True)
    samples = (
        branch.text.removeprefix(start).partition('"')[0]
        for branch, start in zip(completion.branches, openings, strict=True)
    )
    return [
        key
        for key, sample in zip(keys, samples, strict=True)
        if any(date.span == (0, len(sample)) for date in find_dates(sample))
    ]


class DocumentBias:
    """The logit penalty for one document."""

    def __init__(
        self, rules: BiasRules, source: SourceIndex, date_keys: Collection[str] = ()
    ) -> None:
        self._date_fields = {(key,) for key in date_keys}
        self._dates = {_folded(source.spelling(date)) for date in source.dates} if date_keys else ()
        self._rules = rules
        self._document = source.text
        self._costs: dict[tuple[_Field, int], dict[int, float]] = {}
        self._passed = self._stand_in = ""

    def __call__(self, text: str, piece: str) -> float:
        text = self._shortened(text)
        longer = text + piece
        *_, place = None, *value_spans(longer)
        if place is None or place.end <= len(text) or longer[place.start] != '"':
            return 0.0
        field, value = _field(place), _content(longer, place)
        if not value.strip():
            return 0.0
        is_whole = not place.is_open_string
        if not self._rules.is_copied(field):
            return 0.0
        before = _ESCAPE.sub(_unescaped, text[place.start + 1 :])
        return self._cost_of_copy(field, before, value, is_whole=is_whole)

    def _cost_of_copy(self, field: _Field, before: str, value: str, *, is_whole: bool) -> float:
        if field in self._rules.priors:
            cost = self._least_cost(field, value, is_whole=is_whole)
            if cost is None:
                return _MISCOPY + (self._least_cost(field, before, is_whole=False) or 0)
            return cost
        description = self._rules.description(field)
        if description.startswith(value) and value not in self._document:
            return _ECHO
        if field in self._date_fields and any(map(str.isdigit, value)):  # It may be "next week".
            start = value.casefold()
            fits = (date == start if is_whole else date.startswith(start) for date in self._dates)
            return _NOT_A_DATE * (not any(fits))
        # What starts with a digit is a date, an amount or a code, and no sentence of the model's.
        is_copy = len(before) >= _COPY_UNDER_WAY or value[0].isdigit()
        if not is_copy or _folded(value) in self._folded:
            return 0.0
        # Leaving a long copy in the middle of a word is a slip, and no change of mind.
        is_slip = len(before) > _COPY_UNDER_WAY and value[len(before) - 1 :][:2].isalnum()
        return _MISCOPY * (2 if is_slip else 1)

    def _shortened(self, text: str) -> str:
        """Return the answer without the values that earlier calls passed, to read none twice."""
        if not text.startswith(self._passed):
            self._passed = self._stand_in = ""
        short = self._stand_in + text[len(self._passed) :]
        *_, last = None, *value_spans(short)
        if last:
            keys = (isinstance(step, str) and exact_json.dumps(step) for step in last.path)
            openings = "".join(f"{{{key}:" if key else "[" for key in keys)
            self._passed = text[: len(text) - len(short) + last.start + 1]
            self._stand_in = openings + short[last.start]
        return short

    @cached_property
    def _folded(self) -> str:
        return _folded(self._document)

    def _least_cost(self, field: _Field, value: str, *, is_whole: bool) -> float | None:
        """Return the least cost of the runs that the value is or may become, if there are any."""
        spans = _spans(self._document, value, whole=False)
        costs = (
            cost
            for start, reached in spans
            for end, cost in self._costs_from(field, start).items()
            if (end == reached if is_whole else end >= reached)
        )
        return min([_MOST_COST, *costs]) if spans else None

    def _costs_from(self, field: _Field, start: int) -> dict[int, float]:
        if (field, start) not in self._costs:
            prior = self._rules.priors[field]
            self._costs[field, start] = dict(prior.costs_from(self._document, start))
        return self._costs[field, start]


class SpanPrior:
    """How a field's values look in the examples, and where in a document they stand.

    `shown` pairs each example's text with the spans at which the value stands in it.
    """

    def __init__(self, shown: Sequence[tuple[str, Sequence[Span]]]) -> None:
        lengths = [spans[0][1] - spans[0][0] for _, spans in shown]
        depths = [start / len(text) for text, spans in shown for start, _ in spans]
        self._lengths, self._depths = (min(lengths), max(lengths)), (min(depths), max(depths))
        self._befores, self._afters, self._cues = _Counts(), _Counts(), _Counts()
        self._followers: dict[str, _Counts] = defaultdict(_Counts)
        shapes = [[*map(_symbol, _SYMBOL.findall(text, *spans[0]))] for text, spans in shown]
        self._per_shape = math.sqrt(_SHORT_SHAPE / max(_SHORT_SHAPE, fmean(map(len, shapes))))
        for (text, spans), shape in zip(shown, shapes, strict=True):
            self._befores.update({_neighbour(text, start - 1) for start, _ in spans})
            self._afters.update({_neighbour(text, end) for _, end in spans})
            self._cues.update({_cue(text, start) for start, _ in spans})
            for before, after in set(pairwise([_EDGE, *shape, _EDGE])):
                self._followers[before][after] += 1

    def costs_from(self, text: str, start: int) -> Iterator[tuple[int, float]]:
        """Yield each end that a value starting here could have, and its cost under the prior."""
        cost = self._befores.surprise(_neighbour(text, start - 1))
        cost += self._cues.surprise(_cue(text, start))
        cost += _PER_DISTANCE * _outside(start / len(text), self._depths)
        last, lengths = _EDGE, [math.log(length) for length in self._lengths]
        for piece in _SYMBOL.finditer(text, start):
            symbol = _symbol(piece[0])
            cost += self._per_shape * self._followers[last].surprise(symbol)
            last, end = symbol, piece.end()
            if not piece[0].isspace():
                ending = self._afters.surprise(_neighbour(text, end))
                ending += self._per_shape * self._followers[last].surprise(_EDGE)
                yield end, cost + ending + _PER_LENGTH * _outside(math.log(end - start), lengths)
            if cost > _HOPELESS or end - start > 3 * self._lengths[1]:
                return


class _Counts(Counter[str]):
    def surprise(self, seen: str) -> float:
        """Return the surprisal of a symbol in nats, less that of the commonest."""
        return math.log((max(self.values(), default=0) + 0.5) / (self[seen] + 0.5))


def _outside(value: float, bounds: Iterable[float]) -> float:
    low, high = bounds
    return max(low - value, value - high, 0)


def _neighbour(text: str, at: int) -> str:
    if not 0 <= at < len(text) or text[at] in "\r\n":
        return "line"
    return "space" if text[at].isspace() else "other"


def _cue(text: str, start: int) -> str:
    """Return the word before a place, as `total` is before the number in `Total: 12.50`."""
    found = _LAST_WORD.search(text, max(0, start - _CUE_REACH), start)
    return found[1].casefold() if found else ""


def _symbol(piece: str) -> str:
    if piece.isdigit():
        return "9" if len(piece) < _LONG_NUMBER else "99999"
    if piece.isspace():
        return " "
    return ("A" if piece[0].isupper() else "a") if piece[0].isalpha() else piece


def _field(place: ValueSpan) -> _Field:
    """Return a value's field: its path, with all the items of a list counted as one."""
    return tuple(0 if isinstance(step, int) else step for step in place.path)


def _content(text: str, place: ValueSpan) -> str:
    return _ESCAPE.sub(_unescaped, text[place.start + 1 : place.end - (not place.is_open_string)])


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1].startswith("u"):
        return chr(int(escape[1][1:], 16)) if len(escape[0]) == len(r"\u00e9") else ""
    return escape[1].strip("nrt") or " "


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _spans(text: str, value: str, *, whole: bool) -> list[Span]:
    """Find a value in a text from the start of a word, whatever its case and whitespace."""
    if not (words := value.split()):
        return []
    body = r"\s+".join(map(re.escape, words)) + (r"\s" if value[-1].isspace() else "")
    start = r"(?<!\d)" if value[0].isdigit() else r"(?<![^\W\d])" if value[0].isalpha() else ""
    found = re.finditer(start + body + (r"(?!\w)" if whole else ""), text, re.IGNORECASE)
    return [match.span() for match in islice(found, _MOST_OCCURRENCES)]
