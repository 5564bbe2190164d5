"""`structgen sample`: random valid answers."""

import json
import random
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.groups import LogOptions
from structgen.errors import InvalidAnswerError
from structgen.text.exact_json import Json, dumps

if TYPE_CHECKING:
    from structgen.compiler.gbnf.sample import SentenceSampler
    from structgen.constraints.constraint import Constraint

_MOST_TRIES = 2_000
_MOST_CHARACTERS_TRIED = 5_000_000
_PLEASANT_TRIES = 20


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
    from structgen.compiler.gbnf.sample import SentenceSampler

    constraint = options.require()
    sampler, rng = SentenceSampler(constraint.rules), random.Random(seed)
    warned = False
    for _ in range(count):
        text, value = _draw(constraint, sampler, rng)
        if constraint.is_json:
            text = dumps(value)
        elif count > 1 and ("\n" in text or "\r" in text):
            text = json.dumps(text, ensure_ascii=False)
            if not warned:
                console.notice("Answers that hold a line break are printed as JSON strings.")
            warned = True
        console.emit(text)


def _draw(
    constraint: "Constraint", sampler: "SentenceSampler", rng: random.Random
) -> tuple[str, Json]:
    """Draw sentences until one is valid, since the grammar may allow more than the constraint."""
    tries = characters = 0
    while True:
        text = sampler.sentence(rng, variety=0 if tries < _PLEASANT_TRIES else rng.random() ** 2)
        tries, characters = tries + 1, characters + len(text)
        try:
            return text, constraint.parse(text)
        except InvalidAnswerError as error:
            if tries == _MOST_TRIES or characters > _MOST_CHARACTERS_TRIED:
                raise InvalidAnswerError(
                    f"None of {tries:,} random answers passed the checks that the grammar cannot "
                    f"hold. The last: {error.message}",
                    hint="`structgen grammar --explain` lists those checks. Loosen or remove them.",
                ) from None
