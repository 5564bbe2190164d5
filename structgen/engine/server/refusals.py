"""What a server means when it says no."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from structgen.text.exact_json import Json

_LONGEST_REASON = 400
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (model|prompt) length|max_model_len"
    r"|(prompt|input) is too long|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)


class RefusedError(Exception):
    """`status` is None where no whole reply came. `wait` is the pause that the server asks for."""

    def __init__(self, status: int | None, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.wait = wait

    def __str__(self) -> str:
        """One line that is fit for a terminal."""
        words = "".join(each if each.isprintable() else " " for each in self.reason).split()
        line = " ".join(words)[:_LONGEST_REASON].rstrip(".")
        return line if self.status in (None, HTTPStatus.OK) else f"HTTP {self.status}: {line}"

    @property
    def is_overflow(self) -> bool:
        """Whether the request is too long for the model."""
        too_large = self.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        return too_large or _OVERFLOW.search(self.reason) is not None

    @property
    def is_objection(self) -> bool:
        """Whether it is to something in the request."""
        return self.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)

    @property
    def is_throttling(self) -> bool:
        return self.status == HTTPStatus.TOO_MANY_REQUESTS

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later."""
        if self.status is None:
            return True
        if self.is_throttling:
            return "insufficient_quota" not in self.reason
        is_trouble = self.status >= HTTPStatus.INTERNAL_SERVER_ERROR and not self.is_overflow
        return is_trouble or self.status == HTTPStatus.REQUEST_TIMEOUT

    def names(self, field: str) -> bool:
        return re.search(rf"\b{field}\b", self.reason) is not None


class MalformedError(RefusedError):
    def __init__(self) -> None:
        super().__init__(HTTPStatus.OK, "Its reply is not a completion")


def reason_in(body: str) -> str:
    try:
        return described(json.loads(body))
    except (ValueError, RecursionError):
        return re.sub(r"<[^<>]*>", " ", body)


def described(error: Json) -> str:
    """Every server puts its message somewhere else."""
    while isinstance(error, list) and len(error) == 1:
        error = error[0]
    if not isinstance(error, dict):
        return str(error)
    if isinstance(message := error.get("message"), str):
        code = error.get("code")
        return f"{message} ({code})" if isinstance(code, str) else message
    inner = error.get("error") or error.get("detail")
    return described(inner) if inner else json.dumps(error, ensure_ascii=False)


def pause_asked(headers: Mapping[str, str]) -> float | None:
    """Retry-After is a number of seconds or a date (RFC 9110, 10.2.3)."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
