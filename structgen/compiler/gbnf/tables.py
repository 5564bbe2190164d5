"""Large automata, kept as tables of states instead of as a tree of expressions for each.

A pattern with a limit on its length can need 50,000 rules. A table prints many times faster than
so many trees can be built, and still gives any of its rules as a tree to whoever asks for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from structgen.compiler.gbnf.tree import EMPTY, Expr, Grammar, Ref, RuleBuilder, choice, sequence

# No other name that a builder makes has two hyphens in a row.
_BEFORE_STATE = "--"


@dataclass(frozen=True, eq=False)
class StateTable:
    """A right-linear rule for each state of an automaton that starts in state 0.

    A row lists a state's edges, each as a key of `labels` and a target. No label matches "".
    """

    prefix: str
    labels: Mapping[int, Expr]
    rows: Sequence[Sequence[tuple[int, int]]]
    accepting: Sequence[bool]

    def name(self, state: int) -> str:
        return f"{self.prefix}{_BEFORE_STATE}{state}"

    def body(self, state: int) -> Expr:
        edges = (sequence(self.labels[key], Ref(self.name(to))) for key, to in self.rows[state])
        return choice(*edges, *[EMPTY] * self.accepting[state])

    def gbnf(self, labels: Mapping[int, str]) -> str:
        """Print every rule, given each label as it is printed."""
        names = list(map(self.name, range(len(self.rows))))
        lines = []
        for name, row, accepts in zip(names, self.rows, self.accepting, strict=True):
            options = [f"{labels[key]} {names[to]}" for key, to in row] + ['""'] * accepts
            lines.append(f"{name} ::= {' | '.join(options)}\n")
        return "".join(lines)


@dataclass(frozen=True, eq=False)
class TabledGrammar(Mapping[str, Expr]):
    """A grammar of ordinary `rules` and of `tables`, which are keyed by their first rule's name."""

    rules: Grammar
    tables: Mapping[str, StateTable]

    def __getitem__(self, name: str) -> Expr:
        if name in self.rules:
            return self.rules[name]
        prefix, _, state = name.rpartition(_BEFORE_STATE)
        return self.tables[f"{prefix}{_BEFORE_STATE}0"].body(int(state))

    def __iter__(self) -> Iterator[str]:
        yield from self.rules
        for table in self.tables.values():
            yield from map(table.name, range(1, len(table.rows)))

    def __len__(self) -> int:
        return len(self.rules) + sum(len(table.rows) - 1 for table in self.tables.values())


class TableBuilder(RuleBuilder):
    """A builder that takes tables too. `rules` has only their first rules; `grammar` has all."""

    def __init__(self) -> None:
        super().__init__()
        self._tables: dict[str, StateTable] = {}

    @property
    def grammar(self) -> Grammar:
        return TabledGrammar(self.rules, self._tables) if self._tables else self.rules

    @property
    def without_tables(self) -> Grammar:
        """The rules with each table left empty, for searches that need not enter an automaton."""
        return self.rules | dict.fromkeys(self._tables, EMPTY)

    def add_table(
        self,
        labels: Mapping[int, Expr],
        rows: Sequence[Sequence[tuple[int, int]]],
        accepting: Sequence[bool],
    ) -> Ref:
        table = StateTable(f"t{len(self._tables) + 1}", labels, rows, accepting)
        self._tables[table.name(0)] = table
        return self.define(Ref(table.name(0)), table.body(0))
