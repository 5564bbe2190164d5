"""Whole records, one a line."""

import re
from collections.abc import Iterable
from pathlib import Path

from structgen.records import Record
from structgen.text.exact_json import dumps

# Legal in JSON, but some readers end a line at them and some terminals obey them.
_TROUBLESOME = re.compile("[\x7f-\x9f\u2028\u2029]")


def record_line(record: Record) -> str:
    return _TROUBLESOME.sub(lambda found: f"\\u{ord(found[0]):04x}", dumps(record.to_json()))


def write_jsonl(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{record_line(record)}\n" for record in records)
