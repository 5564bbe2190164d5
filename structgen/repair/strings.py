"""Parses quoted text: any kind of quotes, stray quotes inside, and backslashes left unescaped."""

import re

from structgen.repair.scanner import JsonScanner

CLOSERS = {'"': '"', "'": "'", "“": '”“"', "”": "”", "„": "“”", "‘": "’'", "`": "`"}
QUOTES = "".join(CLOSERS)
KEY_AHEAD = rf"""(?:[{QUOTES}][^\n"”]{{0,200}}?["'”’`]|[^\W\d][\w-]*)\s*:"""

_ENDS = r"[ \t]*(?:[,，}\]\r\n]|//|/\*|#\s|\Z)"
AFTER_KEY = re.compile(r"\s*[:：]|" + _ENDS)
AFTER_MEMBER = re.compile(rf"{_ENDS}|\s*{KEY_AHEAD}")
AFTER_ITEM = re.compile(rf"{_ENDS}|\s*[{QUOTES}]")

_PLAIN = re.compile(r"""[^\\"'“”’`]*""")
_COLON_AHEAD = re.compile(r"\s*:")
_ANOTHER = re.compile(r'[\s+]*"')
_ESCAPE = re.compile(
    r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|((?:u[0-9a-fA-F]{0,3})?\Z)|.)", re.S
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_RAW_CONTROL = re.compile("[\x00-\x1f]")

_PATH = re.compile(r"""(?:(?<!\w)[A-Za-z]:|%\w+%|(?<!\S)\.\.?)\\(?!\\)[\w$.]""")
_NETWORK_PATH = re.compile(r"(?<!\S)\\\\[\w.-]+\\(?:[\w$]+\\[\w.]|[^\Wnt][\w$]+\Z)")
# `A:\nyes\nno` is no path, so one that is also valid JSON needs a suffix or a common drive. With
# no drive it needs a carriage return, which no writer puts before a letter: `docs\readme.md`.
_PATH_OF_ESCAPES = re.compile(
    r"(?<!\w)[A-Za-z]:(?:\\[bfnrt][\w-]+)+\.\w{2,4}\b|(?<!\w)[C-Hc-h]:(?:\\[bfnrt][a-z][\w-]*){2,}"
    r"|\A[CDcd]:\\[bfnrt][a-z]\w*\Z|\A(?=.*\\r[a-z])[\w.-]+(?:\\[bfnrt][\w-]+)+\.\w{2,4}\Z"
)
_WHOLE_PATH = re.compile(r"[A-Za-z]:(?:\\[^\\\n\"]+)*\\")
# No model means a backspace or a form feed before a word: `\beta`, `\frac`, the regex `\bcat\b`.
_COMMAND = re.compile(
    r"\\(?:[bf][a-z]{2}|b[^\\\s]{3,}\\b|(?:nabla|neq|newcommand|newline|nleq|ngeq|nmid|noindent"
    r"|nolimits|nonumber|notin|rangle|rbrace|rceil|rfloor|rho|right(?:arrow|leftharpoons)?|rvert"
    r"|tanh?|tau|text(?:bf|it|rm|sf|tt|sc|color|style|width|degree)?|tfrac|therefore|theta|tilde"
    r"|times|triangle)(?![a-z])|(?:ref|tag|not)\{)"
)
_SHORT_COMMAND = re.compile(r"\\(?:nu|ne|neg|ni|not|rm|to|top)(?![a-z.])")
_MATHS = re.compile(r"\$[^$]*\\[^$]*\$")


def parse_string(scanner: JsonScanner, follows: re.Pattern[str]) -> tuple[str, bool]:
    """Return a quoted text and whether it was closed. Only a quote before `follows` closes it."""
    start, opener = scanner.position, scanner.next
    if opener != '"':
        scanner.record("Replaced other quotes with double quotes.")
    scanner.position += 1
    closed = _find_end(scanner, opener, follows)
    return _unescape(scanner, start, scanner.text[start + 1 : scanner.position - closed]), closed


def _find_end(scanner: JsonScanner, opener: str, follows: re.Pattern[str]) -> bool:
    start = scanner.position - 1
    has_stray = in_quotation = False
    while True:
        scanner.take(_PLAIN)
        if _closes_path(scanner, start, follows):
            scanner.position += 2
            return True
        if scanner.take(_ESCAPE):
            continue
        if not (mark := scanner.next):
            break
        before = scanner.text[scanner.position - 1]
        scanner.position += 1
        if mark not in CLOSERS[opener]:
            continue
        if not in_quotation and scanner.sees(follows):
            return True
        has_stray = True
        if scanner.sees(_COLON_AHEAD):
            break  # That was a key, so this string has lost its closing quote.
        if not in_quotation and not before.isdigit() and scanner.sees(_ANOTHER):
            break  # Two strings, which may or may not be meant as one.
        scanner.record("Kept quotes inside a string as part of it.")
        # An apostrophe or an inch mark stands alone; any other quote opens or ends a quotation.
        in_quotation = not in_quotation and mark == '"' and not before.isdigit()
    if has_stray:
        raise scanner.refusal("there is no telling where this string ends", start)
    return False


def _closes_path(scanner: JsonScanner, start: int, follows: re.Pattern[str]) -> bool:
    """Return whether the next backslash ends a folder's path, instead of escaping the quote."""
    text, at = scanner.text, scanner.position
    return bool(
        text.startswith("\\" + text[start], at)
        and _WHOLE_PATH.fullmatch(text, start + 1, at + 1)
        and follows.match(text, at + 2, scanner.end)
        and not text.startswith(":\\n", start + 2)
    )


def _unescape(scanner: JsonScanner, start: int, source: str) -> str:
    literal = _literal_backslashes(scanner, start, source)

    def meaning(escape: re.Match[str]) -> str:
        if escape.start() in literal:
            return escape[0]
        if escape[3] is not None:
            return ""  # The text was cut off inside the escape.
        letter = escape[0][1]
        if letter in "x'":
            scanner.record("Mended escapes that JSON does not have.")
        if code := escape[1] or escape[2]:
            return chr(int(code, 16))
        return _CONTROLS.get(letter, letter)

    text = _ESCAPE.sub(meaning, source)
    if _RAW_CONTROL.search(source):
        scanner.record("Escaped line breaks or tabs inside a string.")
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise scanner.refusal("this string holds half of a surrogate pair", start) from None


def _literal_backslashes(scanner: JsonScanner, start: int, source: str) -> set[int]:
    """Return the offsets of the backslashes that stand for themselves, as in `C:\\new` or LaTeX."""
    escapes = list(_ESCAPE.finditer(source))
    closed = scanner.position > start + 1 + len(source)
    bare = {each.start() for each in escapes if _is_bare(each, closed)}
    controls = [each.start() for each in escapes if each[0][1:] in _CONTROLS]
    literal = bare | {at for at in controls if _COMMAND.match(source, at)}
    network = _NETWORK_PATH.search(source)
    if not literal and not network and any(each[0] == "\\\\" for each in escapes):
        return set()  # This writer knows how to escape a backslash.
    if literal or _MATHS.search(source):
        literal |= {at for at in controls if _SHORT_COMMAND.match(source, at)}
    path = network or (_PATH if bare else _PATH_OF_ESCAPES).search(source)
    if path or (bare and len(source.split()) == 1 and "\\\\" not in source):
        literal |= _within_path(source, path.start() if path else 0, escapes)
    if literal:
        literal |= {at for at in controls if source[at + 1] == "b"}
    if bare:
        scanner.record("Kept backslashes that start no escape.")
        for at in controls:
            if at not in literal and source[at + 2 : at + 3].islower():
                doubt = f"its {source[at : at + 2]} may or may not be an escape"
                raise scanner.refusal(f"this string has bare backslashes, so {doubt}", start)
    elif literal:
        first = re.split(r"(?<=\w)\b", source[min(literal) :])[0]
        scanner.warn(f"kept {first} as written, where JSON would read an escape", start)
    return literal


def _is_bare(escape: re.Match[str], closed: bool) -> bool:
    if escape[3] is not None:
        return closed
    return not (escape[1] or escape[2]) and escape[0][1] not in "\"'\\/bfnrt"


def _within_path(source: str, start: int, escapes: list[re.Match[str]]) -> set[int]:
    """Return the offsets of the backslashes in the path at `start`, which ends with its line.

    A backslash and a lone `n` end the line: no folder is called `n`, and few begin like `nThen`.
    """
    offsets: set[int] = set()
    for escape in escapes:
        at = escape.start()
        if at >= start and re.match(r"\\[nr](?![a-z\d_-])", source[at : at + 3]) and offsets:
            break
        if at >= start and (escape[0][1:] not in ('"', "'", "/", "\\") or at == start):
            offsets.add(at)
    return offsets
