"""A server's address and API key, and how the key is kept out of messages."""

import os
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, quote, urlsplit

from structgen.errors import UsageError, option

KEY_VARIABLE = "STRUCTGEN_API_KEY"

_ENDPOINT = re.compile(r"(/chat)?/completions$")
_SHORTEST_SECRET = 8  # A shorter value in a query is a setting.


@dataclass(frozen=True)
class ServerAddress:
    """`base` is the root of the API, and is safe to show and store. `query` and `key` are not."""

    base: str
    query: str = field(default="", repr=False)
    key: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str, key: str | None = None) -> Self:
        """Parse an address; `key` defaults to the environment's. No error repeats either."""
        url = url.strip()
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound or " " in url or not url.isprintable():
            raise UsageError(
                f"{option('url', '--server')} takes an address such as http://localhost:8080/v1."
            )
        if "@" in parts.netloc:
            raise UsageError(
                "The server's address holds a name or a password, which would be shown and stored.",
                hint=f"Take it out, and put the key in {KEY_VARIABLE}.",
            )
        path = _ENDPOINT.sub("", parts.path.rstrip("/") or "/v1")
        return cls(f"{parts.scheme}://{parts.netloc.lower()}{path}", parts.query, _checked(key))

    @property
    def is_encrypted(self) -> bool:
        return self.base.startswith("https:")

    def naming(self, model: str | None, kind: str | None) -> str:
        """Return the name of a model on this server, as a record or a store gives it."""
        name = f"{model or 'the model'} at {self.base}"
        return f"{name} ({kind})" if kind else name

    def url(self, endpoint: str) -> str:
        """Return an endpoint's URL. One that starts with a slash lies beside /v1, not under it."""
        root = self.base.removesuffix("/v1") if endpoint.startswith("/") else f"{self.base}/"
        return root + endpoint + (f"?{self.query}" if self.query else "")

    def redact(self, text: str) -> str:
        """Hide the secrets in a message from a server or library, which may repeat the request."""
        secrets = (self.key, *(value for _, value in parse_qsl(self.query)))
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                for spelling in (secret, quote(secret, safe=""), secret.replace("/", "\\/")):
                    text = text.replace(spelling, "***")
        # A short key is hidden only as a word, so that `x` does not tear a message apart.
        return re.sub(rf"(?<!\w){re.escape(self.key)}(?!\w)", "***", text) if self.key else text

    def leaks_key(self, text: str) -> bool:
        """Whether the text holds the key. Short keys such as `not-needed` are ordinary words."""
        return len(self.key) >= 2 * _SHORTEST_SECRET and self.key in text


def names_a_server(model: str) -> bool:
    """Whether `ServerAddress.naming` made this model name."""
    return re.search(r" at https?://", model) is not None


def _checked(key: str | None) -> str:
    key = (os.environ.get(KEY_VARIABLE, "") if key is None else key).strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{KEY_VARIABLE} holds a line break or a character that no key has.",
            hint="Copy the key again.",
        )
    return key
