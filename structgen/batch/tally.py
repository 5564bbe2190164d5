"""What a batch came to."""

from collections import Counter
from dataclasses import dataclass, field

from structgen.records import Record

_EXAMPLES_OF_A_KIND = 3


@dataclass
class Tally:
    """`finished` counts the failures too; `answered` of them came from the model in this run.

    `examples` has the source and message of the first few failures of each kind.
    """

    finished: int = 0
    answered: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[tuple[str, str]]] = field(default_factory=dict)

    def count_failure(self, record: Record) -> None:
        if record.error:
            self.failures[record.error.kind] += 1
            examples = self.examples.setdefault(record.error.kind, [])
            if len(examples) < _EXAMPLES_OF_A_KIND:
                examples.append((record.source, record.error.message))
