"""Finding the fields whose labels are copied from their documents."""

from collections import defaultdict
from collections.abc import Sequence

from structgen.constraints.constraint import Constraint
from structgen.evaluation.labels import Label
from structgen.extraction.assist.specialist import is_copied
from structgen.extraction.grounding.reports import is_copyable
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.specialist import Field, field_of
from structgen.text.json_values import leaves

_COPIED_SHARE = 0.95  # Not all, since a label or a scan has a slip now and then.
_FEWEST_VALUES = 3


def copied_fields(
    labels: Sequence[Label], constraint: Constraint, locale: str | None
) -> tuple[Field, ...]:
    """Return the free fields whose labels are, with hardly an exception, in their documents."""
    if not constraint.is_json or constraint.tools:
        return ()
    verdicts: dict[Field, list[bool]] = defaultdict(list)
    for label in labels:
        source = SourceIndex(label.document.text, locale)
        for path, value in leaves(label.checked_part(label.gold)):
            if is_copyable(value, constraint.expected.within(path)):
                verdicts[field_of(path)].append(is_copied(value, source))
    return tuple(
        field
        for field, found in verdicts.items()
        if len(found) >= _FEWEST_VALUES and sum(found) >= _COPIED_SHARE * len(found)
    )
