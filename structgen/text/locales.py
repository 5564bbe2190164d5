"""How a locale writes numbers and dates, from the Unicode CLDR."""

import functools
import re
import unicodedata
from dataclasses import dataclass

from structgen.errors import UsageError


@dataclass(frozen=True)
class LocaleConventions:
    """How one locale writes numbers and dates. `date_order` is "DMY", "MDY" or "YMD"."""

    name: str
    decimal_mark: str
    date_order: str


@functools.cache
def find_locale(name: str) -> LocaleConventions:
    """Look up `de`, `de_DE`, `de-DE` or `de_DE.UTF-8`. Raise UsageError for an unknown locale."""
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
    """Map each long and short name of a month, as `fold` spells it, to the month's number."""
    from babel import Locale

    months = Locale.parse(locale).months
    return {
        fold(name): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in months[context][width].items()
    }


@functools.cache
def weekday_numbers(locale: str) -> dict[str, int]:
    """Map each long and short name of a weekday, as `fold` spells it, to 0 for Monday to 6."""
    from babel import Locale

    days = Locale.parse(locale).days["format"]
    return {
        fold(name): number
        for width in ("short", "abbreviated", "wide")
        for number, name in days[width].items()
    }


def fold(word: str) -> str:
    """Return the word without case, accents or a closing full stop, which writers often drop."""
    letters = unicodedata.normalize("NFKD", word.casefold().replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).rstrip(".")
