"""Rules for the entries between the brackets of an array or object."""

from collections.abc import Container

from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Choice,
    Expr,
    Literal,
    Ref,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.compiler.jsonschema.emission.book import JsonBook, rule_name
from structgen.compiler.jsonschema.emission.fan import Fan
from structgen.compiler.jsonschema.emission.spelling import quoted
from structgen.compiler.jsonschema.emission.stops import Fork, Group, Key

_MOST_IN_A_ROW = 8
"""Optional entries written out in one rule."""
_MOST_AT_ONCE = 20
"""Keys or values that llama.cpp follows side by side; more are put in a trie."""


class Entries:
    def __init__(self, forks: dict[Group, Fork], book: JsonBook, name: str) -> None:
        self._forks, self._book, self._name = forks, book, name
        self._rules: dict[Group, Ref] = {}
        self._pending: list[Group] = []
        self._fans: dict[Group, Fan] = {(): Fan()}
        self._rows: dict[Group, list[tuple[Expr, int, int | None]] | None] = {}
        self._reach: dict[Group, tuple[int, bool]] = {(): (0, False)}

    def between(self, brackets: str, start: Group) -> Expr:
        entries = self._first(start)
        while self._pending:
            group = self._pending.pop()
            self._book.define(self._rules[group], self._one_or_more(group))
        return self._book.bracketed(brackets, entries, may_be_empty=self._reach_of(start)[1])

    def _first(self, group: Group) -> Expr:
        """One entry or more. A plain row with a required entry needs no choice at all."""
        row = self._row(group) or []
        for index, (entry, least, _) in enumerate(row):
            if least:
                before = [optional(sequence(each, self._book.comma)) for each, _, _ in row[:index]]
                return sequence(*before, entry, self._continued(row[index + 1 :]))
        return self._one_or_more(group)

    def _one_or_more(self, group: Group) -> Expr:
        if self._reach_of(group)[0] > _MOST_AT_ONCE:
            return self._fan(group).written(self._book, f"{self._name}-keys")
        fork = self._forks[group]
        options = [self._from_entry(key, targets) for key, targets in fork.entries.items()]
        if self._reach_of(fork.passed)[0]:
            is_row = self._row(fork.passed) is not None
            options.append(self._one_or_more(fork.passed) if is_row else self._rule(fork.passed))
        return choice(*options)

    def _from_entry(self, key: Key, targets: dict[Group, Expr]) -> Expr:
        if len(targets) == 1:
            [(target, value)] = targets.items()
            return sequence(self._entry(key, value), self._after(target))
        return sequence(self._opening(key), self._from_value(targets))

    def _from_value(self, targets: dict[Group, Expr]) -> Expr:
        if len(targets) <= _MOST_AT_ONCE:
            return choice(*(sequence(value, self._after(to)) for to, value in targets.items()))
        fan = Fan()
        for target, value in targets.items():
            after = self._book.shared(f"{self._name}-rest", self._after(target))
            for option in value.options if isinstance(value, Choice) else (value,):
                if isinstance(option, Literal):
                    fan = fan.plus(option.text, after)
                else:
                    fan = fan.plus("", sequence(option, after))
        return fan.written(self._book, f"{self._name}-values")

    def _after(self, group: Group) -> Expr:
        """Whatever may follow an entry that leads to `group`."""
        if (row := self._row(group)) is not None:
            return self._continued(row)
        count, may_end = self._reach_of(group)
        more = sequence(self._book.comma, self._rule(group)) if count else NEVER
        return optional(more) if may_end else more

    def _continued(self, row: list[tuple[Expr, int, int | None]]) -> Expr:
        comma = self._book.comma
        return sequence(*(repeat(sequence(comma, each), least, most) for each, least, most in row))

    def _rule(self, group: Group) -> Ref:
        if group not in self._rules:
            key = next(iter(self._forks[group].entries), None)
            place = f"from-{rule_name(key)}" if isinstance(key, str) else "rest"
            self._rules[group] = self._book.reserve(f"{self._name}-{place}")
            self._pending.append(group)
        return self._rules[group]

    def _entry(self, key: Key, value: Expr) -> Expr:
        if key is None:
            return value
        name = rule_name(key) if isinstance(key, str) else f"{self._name}-entry"
        return self._book.shared(name, sequence(self._opening(key), value))

    def _opening(self, key: Key) -> Expr:
        if key is None:
            return EMPTY
        return sequence(Literal(quoted(key)) if isinstance(key, str) else key, self._book.colon)

    def _row(self, group: Group) -> list[tuple[Expr, int, int | None]] | None:
        """The entries from here on, with counts, if few are optional and none sways another."""
        if group not in self._rows:
            steps = self._straight(group)
            self._rows[group] = (
                None
                if steps is None
                else [(self._entry(key, value), least, most) for key, value, least, most in steps]
            )
        return self._rows[group]

    def _straight(self, group: Group) -> list[tuple[Key, Expr, int, int | None]] | None:
        steps: list[tuple[Key, Expr, int, int | None]] = []
        spare = _MOST_IN_A_ROW
        while True:
            fork = self._forks[group]
            ways = [
                (k, value, to) for k, each in fork.entries.items() for to, value in each.items()
            ]
            if not ways and fork.is_final:
                return steps
            if len(ways) != 1:
                return None
            key, value, target = ways[0]
            if target == group and fork.is_final:
                return [*steps, (key, value, 0, None)]
            spare -= bool(fork.passed)
            if target == group or fork.is_final or fork.passed not in ((), target) or spare < 0:
                return None
            steps.append((key, value, 0 if fork.passed else 1, 1))
            group = target

    def _reach_of(self, group: Group) -> tuple[int, bool]:
        """How many keys may come next, and whether the closing bracket may."""
        for each in self._passed_from(group, self._reach):
            fork = self._forks[each]
            count, may_end = self._reach[fork.passed]
            self._reach[each] = count + len(fork.entries), may_end or fork.is_final
        return self._reach[group]

    def _fan(self, group: Group) -> Fan:
        for each in self._passed_from(group, self._fans):
            fork = self._forks[each]
            fan = self._fans[fork.passed]
            for key, targets in fork.entries.items():
                if isinstance(key, str):
                    tail = sequence(self._book.colon, self._from_value(targets))
                    fan = fan.plus(quoted(key), self._book.add(f"after-{rule_name(key)}", tail))
                else:
                    rest = self._book.shared(f"{self._name}-rest", self._from_entry(key, targets))
                    fan = fan.plus("", rest)
            self._fans[each] = fan
        return self._fans[group]

    def _passed_from(self, group: Group, done: Container[Group]) -> list[Group]:
        """Those reached by leaving keys out and not yet `done`, the farthest first."""
        chain = []
        while group not in done:
            chain.append(group)
            group = self._forks[group].passed
        return chain[::-1]
