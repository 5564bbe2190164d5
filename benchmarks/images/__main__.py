"""Scores each way of reading on generated receipts, and prints the table of docs/images.md."""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.images.receipts import write_receipts

SCHEMA = "shop: its name\nreceipt_number\ndate date\ntax float\ntotal float"
TASK = ("--schema", SCHEMA, "--retries", "0", "--max-tokens", "200")
SEEING = ("--model", "tiny-vision", "--vision", "--ocr", "off")
WAYS = {
    "grammar": ("`tiny-vision`, with the grammar", "structgen", SEEING),
    "free": ("`tiny-vision`, without it", "benchmarks.images.no_grammar", SEEING),
    "ocr": ("OCR, then `small` with the grammar", "structgen", ("--model", "small", "--no-vision")),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row_for(way: str, labelled: Path) -> str:
    title, module, options = WAYS[way]
    records = labelled.with_name(f"{way}.jsonl")
    command = [sys.executable, "-m", module, "eval", labelled, *TASK, *options]
    cpu, wall = processor_seconds(), time.perf_counter()
    run = subprocess.run([*command, "--json", "-o", records], stdout=subprocess.PIPE, check=True)
    cpu, wall = processor_seconds() - cpu, time.perf_counter() - wall
    records.with_suffix(".json").write_bytes(run.stdout)
    found = json.loads(run.stdout)
    count, (low, high) = found["documents"], found["interval"]
    cells = (
        title,
        f"{count - sum(found['errors'].values())} of {count}",
        f"{found['accuracy']:.0%} ({low:.0%} to {high:.0%})",
        f"{found['all_right']} of {count}",
        f"{cpu / count:.1f}",
        f"{wall / count:.1f}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/receipts"))
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=list(WAYS))
    arguments = parser.parse_args()
    labelled = write_receipts(arguments.folder, arguments.count, arguments.seed)
    print("| Read by | Valid | Fields right (95% interval) | Wholly right | CPU, s | Wall, s |")
    print("|---|--:|--:|--:|--:|--:|")
    for way in arguments.ways:
        print(row_for(way, labelled), flush=True)


if __name__ == "__main__":
    main()
