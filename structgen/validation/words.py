"""Phrases that a text must or must not say, and a limit on its words."""

import functools
import unicodedata
from collections.abc import Sequence

from structgen.text.exact_json import dumps
from structgen.validation import patterns

# In Thai, Chinese, Japanese and the like, a word may end after any character.
_SPACELESS = (
    "\u0e00-\u109f\u1780-\u17ff\u1950-\u19ff\u1a20-\u1aaf\u1b00-\u1b7f\u2e80-\u312f"
    "\u3190-\ua4cf\ua980-\ua9ff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_WORD_CHARACTER = rf"(?![{_SPACELESS}])[\p{{L}}\p{{M}}\p{{N}}]"
_ALIKE = {" ": " ", "'": "['’]", "’": "['’]"}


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
    """A phrase counts as whole words, in either case, however it is spaced or composed."""
    verb, spaced = "must say" if wanted else "must not say", " ".join(text.split())
    return [
        f"{verb} {dumps(phrase)}"
        for phrase in phrases
        if patterns.occurs(_pattern(phrase), spaced) != wanted
    ]


@functools.lru_cache(maxsize=1024)
def _pattern(phrase: str) -> str:
    """It has no repeat, so it cannot backtrack."""
    spaced = " ".join(phrase.split())
    forms = dict.fromkeys(unicodedata.normalize(form, spaced) for form in ("NFC", "NFD"))
    return "|".join(map(_whole_words, forms))


def _whole_words(phrase: str) -> str:
    body = "".join(_ALIKE.get(each) or rf"\u{{{ord(each):x}}}" for each in phrase)
    before = f"(?<!{_WORD_CHARACTER})" if patterns.occurs(_WORD_CHARACTER, phrase[:1]) else ""
    after = f"(?!{_WORD_CHARACTER})" if patterns.occurs(_WORD_CHARACTER, phrase[-1:]) else ""
    return f"{before}(?i:{body}){after}"
