"""What to tell someone who has written another grammar notation for GBNF."""

import re

TEXTBOOK_BNF = (
    "This looks like textbook BNF. In GBNF a rule's name has no angle brackets, text goes in "
    'double quotes, and a comment begins with #: digit ::= "0" | "1"  # a comment'
)

_ADVICE = {
    r"<[^>\n]*>\s*::?=": TEXTBOOK_BNF,
    r";": "A comment begins with #, not ;, and a rule ends with its line.",
    r"//|/\*|\(\*|--|%": "A comment begins with # and runs to the end of its line.",
    r"```": "Remove the Markdown fence around the grammar.",
    r"\??[\w-]+\s*(?::=|=|:(?!:=)|->|→|<-)": "A rule is defined with ::=, as in bit ::= [01].",
    r"::=": "Each rule begins on a line of its own, and its name has no spaces or angle brackets.",
    r"['‘’“”]": 'Text goes in plain double quotes: "like this".',
    r",": "Items follow one another with only a space between them.",
    r"/": "Options are separated by |. For a /pattern/, write classes and repeats: [a-z]+.",
    r"\{\s*[\"$]\w*\"\s*:": "This looks like a JSON Schema, which goes with --schema.",
    r"\{": "For EBNF's { x }, write (x)*.",
    r"[εϵ]": 'The empty text is written "".',
    r"\\": "An escape goes inside double quotes or a class.",
}


def advice(text: str, at: int) -> str | None:
    """What to change, if what stands at `at` is the mark of another notation."""
    return next((say for mark, say in _ADVICE.items() if re.compile(mark).match(text, at)), None)
