"""Phrases that a text must or must not hold, and a limit on its words."""

from collections.abc import Sequence

from structgen.text.exact_json import dumps


def word_problems(
    text: str, must_say: Sequence[str], never_say: Sequence[str], max_words: int | None
) -> list[str]:
    """Predicates about the text, as in `Problem.message`; empty when it passes."""
    problems = phrase_faults(text, must_say, wanted=True)
    problems += phrase_faults(text, never_say, wanted=False)
    if max_words is not None and (count := len(text.split())) > max_words:
        problems.append(f"must have at most {max_words} words, not {count}")
    return problems


def phrase_faults(text: str, phrases: Sequence[str], *, wanted: bool) -> list[str]:
    verb = "must say" if wanted else "must not say"
    return [f"{verb} {dumps(phrase)}" for phrase in phrases if (phrase in text) != wanted]
