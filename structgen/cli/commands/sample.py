"""`structgen sample`: random valid answers."""

import json
from itertools import islice
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.groups import LogOptions
from structgen.text.exact_json import dumps


def sample(
    options: ConstraintOptions,
    log: LogOptions,
    count: Annotated[int, typer.Option("--count", "-n", help="How many answers.", min=1)] = 1,
    seed: Annotated[int | None, typer.Option("--seed", help="Make the draws repeatable.")] = None,
) -> None:
    """Print random valid answers, one a line, as mock data or to see a grammar. Needs no model.

    Among several answers, one that holds a line break is printed as a JSON string.

    \b
      structgen sample --schema invoice --count 100 --seed 1 > invoices.jsonl
      structgen sample --regex '[A-Z]{2}-[0-9]{4}'
    """
    from structgen.api.answers import random_answers

    constraint = options.require()
    warned = False
    for text, value in islice(random_answers(constraint, seed), count):
        if constraint.is_json:
            text = dumps(value)
        elif count > 1 and ("\n" in text or "\r" in text):
            text = json.dumps(text, ensure_ascii=False)
            if not warned:
                console.notice("Answers that hold a line break are printed as JSON strings.")
            warned = True
        console.emit(text)
