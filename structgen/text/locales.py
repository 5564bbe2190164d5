"""How a locale writes numbers and dates, from the Unicode CLDR."""

import functools
import re
import unicodedata
from dataclasses import dataclass

from structgen.errors import UsageError


@dataclass(frozen=True)
class LocaleConventions:
    """`date_order` is "DMY", "MDY" or "YMD"; `name` is the locale's own identifier."""

    name: str
    decimal_mark: str
    date_order: str


@functools.cache
def find_locale(name: str) -> LocaleConventions:
    """Takes `de`, `de_DE`, `de-DE` or `de_DE.UTF-8`. Raises UsageError for an unknown one."""
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(re.split("[.@]", name.strip())[0].replace("-", "_"))
    except (UnknownLocaleError, ValueError, TypeError):
        raise UsageError(
            f"There is no locale {name!r}.",
            hint="Give a language, with a country where it matters: en_US, en_GB, de, pt_BR.",
        ) from None
    letters = re.findall("[dMy]", re.sub("'.*?'", "", locale.date_formats["short"].pattern))
    order = "".join(dict.fromkeys(letters)).upper()
    return LocaleConventions(str(locale), locale.number_symbols["latn"]["decimal"], order)


@functools.cache
def month_numbers(locale: str) -> dict[str, int]:
    """Each long and short name of a month, inflected or not, as `fold` spells it."""
    from babel import Locale

    months = Locale.parse(locale).months
    return {
        fold(name): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in months[context][width].items()
    }


def fold(word: str) -> str:
    """Without case, accents or a closing full stop, all of which writers drop."""
    letters = unicodedata.normalize("NFKD", word.casefold().replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).rstrip(".")
