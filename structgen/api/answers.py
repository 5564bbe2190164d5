"""Answers with no model: checking one against a constraint, and drawing valid ones at random."""

import random
from collections.abc import Iterator
from contextlib import suppress

from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.gbnf.sample import SentenceSampler
from structgen.constraints.constraint import Constraint
from structgen.errors import InvalidAnswerError
from structgen.text.decoding import decode_and_warn
from structgen.text.exact_json import Json

_MOST_TRIES = 2_000
_MOST_CHARACTERS_TRIED = 5_000_000
_PLEASANT_TRIES = 20


def check_saved_answer(
    constraint: Constraint, data: bytes, encoding: str | None = None
) -> tuple[str, InvalidAnswerError | None]:
    """Return a file's text, and why the constraint refuses it, if it does.

    The file may owe its line ends and its last newline to an editor, so it passes either way.
    """
    refused = []
    for text in _readings(data, encoding):
        if (refusal := _refusal(constraint, text)) is None:
            return text, None
        refused.append((text, refusal))
    return refused[0]


def random_answers(constraint: Constraint, seed: int | None = None) -> Iterator[tuple[str, Json]]:
    """Yield valid answers without end, each as its text and its value."""
    sampler, rng = SentenceSampler(constraint.rules), random.Random(seed)
    while True:
        yield _draw(constraint, sampler, rng)


def _readings(data: bytes, encoding: str | None) -> list[str]:
    """List the texts to try: tidied first, then with its CR or final newline kept."""
    texts = [decode_and_warn(data, "The text", encoding)]
    with suppress(UnicodeDecodeError):
        texts.append(data.decode("utf-8-sig"))
    shorter = [text.removesuffix("\r\n" if text.endswith("\r\n") else "\n") for text in texts]
    return list(dict.fromkeys(shorter + texts))


def _refusal(constraint: Constraint, text: str) -> InvalidAnswerError | None:
    # `parse` leaves such a grammar to llama.cpp, which has not seen this text.
    if constraint.names_tokens and mismatch(constraint.rules, text):
        return InvalidAnswerError("The text is not in the grammar.")
    try:
        constraint.parse(text)
    except InvalidAnswerError as error:
        return error
    return None


def _draw(constraint: Constraint, sampler: SentenceSampler, rng: random.Random) -> tuple[str, Json]:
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
