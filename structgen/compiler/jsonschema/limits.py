"""Limits on a schema's size and on the work of compiling it.

Work is counted in steps, never in time, so a schema compiles alike on every machine.
"""

from structgen.compiler.automata.budget import Meter
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json

MOST_VALUES = 200_000
"""The most JSON values that a schema may contain."""
DEEPEST = 128
"""The most levels of JSON that a schema may have."""
LONGEST_NUMBER = 400
"""The most digits, written out in full, of a number in a schema."""
MOST_DIGITS = 20
"""The most digits on either side of the point in a narrowed grammar. Any 64-bit integer fits."""
MOST_INDENT = 40
"""The most spaces or tabs that an answer may have after a line break."""

STEPS_FOR_ONE_VALUE = 12_000
"""Past this, the logic on one object or array is left to validation."""
STEPS_FOR_A_RULE = 3
"""What one rule costs to write and to print."""
STEPS_FOR_A_STATE = 2
"""What one rule of a table of states costs to print, and llama.cpp to load."""
STEPS_FOR_AUTOMATA = 60_000
"""Past this, further patterns, strings with several limits, or numbers are left to validation."""
STEPS_FOR_LOGIC = 250_000
"""Past this, all remaining logic is left to validation."""
STEPS_IN_ALL = 400_000
"""Past this, the schema is refused."""
_AUTOMATON_STEPS_IN_A_STEP = 10
_LEEWAY_FOR_A_DOCUMENT = 4

SPENT = "others like it have used up the work that one schema may take"
SIMPLIFY = "Split it into smaller schemas, or remove the parts that the answer does not need."


class TooMuchWorkError(Exception):
    """An exact grammar would cost too much here; the catcher settles for a superset."""


class AutomatonBudget(Meter):
    """The work on one kind of automaton, kept apart so that a costly kind spares the others."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    @property
    def is_spent(self) -> bool:
        return self.steps > self._most


class WorkBudget:
    """The work spent on one schema. An automaton counts while one of the meters is running."""

    def __init__(self) -> None:
        self._begin(leeway=1)

    def begin_again(self) -> None:
        """Start a larger budget for a document, which needs rules in step with its length."""
        self._begin(_LEEWAY_FOR_A_DOCUMENT)

    @property
    def is_running_out(self) -> bool:
        return self._steps + self._on_automata > STEPS_FOR_LOGIC * self._leeway

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps + self._on_automata > STEPS_IN_ALL * self._leeway:
            raise ConstraintError("The schema is too large to compile.", hint=SIMPLIFY)

    def _begin(self, leeway: int) -> None:
        most = STEPS_FOR_AUTOMATA * _AUTOMATON_STEPS_IN_A_STEP * leeway
        self.patterns, self.strings, self.numbers = (
            AutomatonBudget(most),
            AutomatonBudget(most),
            AutomatonBudget(most),
        )
        self.others = Meter()
        self._steps, self._leeway = 0, leeway

    @property
    def _on_automata(self) -> int:
        steps = self.patterns.steps + self.strings.steps + self.numbers.steps + self.others.steps
        return steps // _AUTOMATON_STEPS_IN_A_STEP


class ContainerBudget:
    """The work that one object or array may take. One with no logic is not `limited`."""

    def __init__(self, work: WorkBudget, *, limited: bool = True) -> None:
        self._work, self._limited = work, limited
        self._left = STEPS_FOR_ONE_VALUE

    def spend(self, steps: int = 1) -> None:
        self._work.spend(steps)
        self._left -= steps
        if self._limited and (self._left < 0 or self._work.is_running_out):
            raise TooMuchWorkError


def check_size(schema: Json) -> None:
    """Raise ConstraintError for a schema that has too many values or levels."""
    level, count = [schema], 0
    for _ in range(DEEPEST + 1):
        count += len(level)
        inner: list[Json] = []
        for value in level:
            if isinstance(value, dict | list | tuple):
                inner += value.values() if isinstance(value, dict) else value
                if count + len(inner) > MOST_VALUES:
                    raise ConstraintError(
                        f"The schema is too large: it holds more than {MOST_VALUES:,} values.",
                        hint=SIMPLIFY,
                    )
        if not (level := inner):
            return
    raise ConstraintError(
        f"The schema is nested more than {DEEPEST} levels deep.",
        hint="Move its inner parts to $defs, and use $ref for a part that holds itself.",
    )
