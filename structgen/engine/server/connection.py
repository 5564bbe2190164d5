"""HTTP to one server: its errors and what they mean, and retries for those that are transient."""

import asyncio
import json
import logging
import random
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TypeVar

import httpx

from structgen.engine.server.address import KEY_VARIABLE, ServerAddress
from structgen.errors import ModelError, option
from structgen.text import exact_json
from structgen.text.exact_json import Json

_LONGEST_REASON = 400
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (model|prompt) length|max_model_len"
    r"|request too large|(prompt|input) is too long|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)


Result = TypeVar("Result")

_log = logging.getLogger("structgen")


class RequestError(Exception):
    """A failed request. `status` is None if no whole reply came; `wait` is its Retry-After."""

    def __init__(self, status: int | None, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.wait = wait

    def __str__(self) -> str:
        """Return one line that is safe to print in a terminal."""
        words = "".join(each if each.isprintable() else " " for each in self.reason).split()
        line = " ".join(words)[:_LONGEST_REASON].rstrip(".")
        return line if self.status in (None, HTTPStatus.OK) else f"HTTP {self.status}: {line}"

    @property
    def is_overflow(self) -> bool:
        """Whether the request is too long for the model, or for the account's limit a minute."""
        too_large = self.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        return too_large or (_OVERFLOW.search(self.reason) is not None and not self.is_cache_full)

    @property
    def is_cache_full(self) -> bool:
        """Whether llama-server's slots, all together, have filled the cache that they share."""
        return "Context size has been exceeded" in self.reason

    @property
    def is_bad_request(self) -> bool:
        """Whether the server objects to something in the request."""
        return self.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)

    @property
    def is_rate_limit(self) -> bool:
        return self.status == HTTPStatus.TOO_MANY_REQUESTS and not self.is_overflow

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed later."""
        if self.status is None:
            return True
        if self.is_rate_limit:
            return "insufficient_quota" not in self.reason
        is_trouble = self.status >= HTTPStatus.INTERNAL_SERVER_ERROR and not self.is_overflow
        return is_trouble or self.status == HTTPStatus.REQUEST_TIMEOUT

    def names(self, field: str) -> bool:
        """Whether the message names the field. Ollama has its own words for `reasoning_effort`."""
        pattern = f"{field}|reasoning|think|thinking" if field == "reasoning_effort" else field
        return re.search(rf"\b({pattern})\b", self.reason) is not None


class MalformedReplyError(RequestError):
    """The server answered 200 with something that is not a completion."""

    def __init__(self) -> None:
        super().__init__(HTTPStatus.OK, "Its reply is not a completion")


@dataclass(frozen=True)
class RetryPolicy:
    """Pauses and timeouts, in seconds. Pauses that a server asks for may add up to `throttled`."""

    pauses: tuple[float, ...] = (0.5, 1, 2, 4)
    throttled: float = 300
    connecting: float = 10
    silence: float = 600  # A CPU may take minutes over a long prompt.


class Connection:
    """An HTTP client that follows no redirect, so that the key reaches one address only."""

    def __init__(self, address: ServerAddress, retry_policy: RetryPolicy) -> None:
        self.address = address
        self._retry_policy = retry_policy
        self._was_reached = False
        self._quiet_until = 0.0
        try:
            self._client = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {address.key}"} if address.key else None,
                timeout=httpx.Timeout(retry_policy.silence, connect=retry_policy.connecting),
                # llama-server drops a connection after a stream, and only TLS makes a new one slow.
                limits=httpx.Limits(max_keepalive_connections=None if address.is_encrypted else 0),
                follow_redirects=False,
                # A proxy only tunnels HTTPS, but it would read the key in plain HTTP.
                trust_env=address.is_encrypted,
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise ModelError(
                f"The environment's proxy or certificates cannot be used ({type(error).__name__}).",
                hint="Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
            ) from None

    async def close(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def exchange(self, endpoint: str, body: Json = None) -> AsyncIterator[httpx.Response]:
        """Make one POST, or with no body a GET. Raise RequestError, with no secret in it."""
        try:
            async with self._client.stream(
                "GET" if body is None else "POST",
                self.address.url(endpoint),
                content=body and exact_json.dumps(body).encode(errors="replace"),
                headers=body and {"Content-Type": "application/json"},
            ) as response:
                self._was_reached = True
                if not response.is_success:
                    await self._refuse(response)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            reason = self.address.redact(str(error) or type(error).__name__)
            raise RequestError(None, reason) from None
        except RequestError as failure:
            reason = self.address.redact(failure.reason)
            raise RequestError(failure.status, reason, failure.wait) from None

    async def with_retries(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Retry while the failure is transient. One request's Retry-After holds back all."""
        pauses, waited = iter(self._retry_policy.pauses), 0.0
        while True:
            while (quiet := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(quiet)
            try:
                return await attempt()
            except RequestError as failure:
                is_asked = failure.is_rate_limit or failure.wait is not None
                usual = next(pauses, self._retry_policy.pauses[-1] if is_asked else None)
                if usual is None or not failure.is_transient or not self._was_reached:
                    raise
                pause = max(failure.wait or 0, usual * random.uniform(0.75, 1.25))
                if (waited := waited + pause) > self._retry_policy.throttled:
                    raise self.unusable(failure) from None
                _log.debug("%s; trying again in %.1f s.", failure, pause)
                if is_asked:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
            await asyncio.sleep(pause)

    async def optional(self, endpoint: str, body: Json = None) -> dict[str, Json]:
        """Return the reply of an endpoint that a server need not have; empty if it has none."""

        async def attempt() -> Json:
            async with self.exchange(endpoint, body) as response:
                await response.aread()
                return response.json()

        try:
            reply = await self.with_retries(attempt)
        except RequestError as failure:
            if failure.status is None:
                raise self.unusable(failure) from None
            return {}
        except ValueError:
            return {}
        return reply if isinstance(reply, dict) else {}

    async def glance(self, endpoint: str) -> dict[str, Json]:
        """Try an endpoint that only one program has, once. Any failure gives an empty reply."""
        with suppress(RequestError, ModelError, TimeoutError, ValueError):
            async with asyncio.timeout(self._retry_policy.connecting):
                async with self.exchange(endpoint) as response:
                    await response.aread()
                return reply if isinstance(reply := response.json(), dict) else {}
        return {}

    async def require_alive(self) -> None:
        """Raise ModelError if the server hangs on a request that does not need the model."""
        try:
            async with asyncio.timeout(self._retry_policy.connecting), self.exchange("models"):
                pass
        except TimeoutError:
            raise self.unusable(RequestError(None, "it is silent")) from None
        except RequestError as failure:
            if failure.is_transient and not failure.is_rate_limit:
                raise self.unusable(failure) from None

    def unusable(self, failure: RequestError) -> ModelError:
        """Build the error that ends a run because the server cannot serve it."""
        state = "cannot be reached" if failure.status is None else "gives no answers"
        hint = _hint(failure.status)
        if failure.wait:
            hint = f"It asks for a pause of {failure.wait:,.0f} s. Try again after that."
        return ModelError(
            f"The server at {self.address.base} {state}: {failure}.",
            hint=hint,
        )

    async def _refuse(self, response: httpx.Response) -> None:
        if response.has_redirect_location:
            target = self.address.redact(response.headers["location"].partition("?")[0])
            raise ModelError(
                f"The server at {self.address.base} redirects to {target!a}.",
                hint="No redirect is followed, since the key and the documents would go with it. "
                f"If you trust that address, give it to {option('url', '--server')}.",
            )
        await response.aread()
        reason = reason_in(response.text).strip() or response.reason_phrase
        raise RequestError(response.status_code, reason, pause_asked(response.headers))


def reason_in(body: str) -> str:
    try:
        return described(json.loads(body))
    except (ValueError, RecursionError):
        return re.sub(r"<[^<>]*>", " ", body)


def described(error: Json) -> str:
    """Find the message in an error's JSON, which every server lays out differently."""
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
    """Read Retry-After, which is a number of seconds or a date (RFC 9110, 10.2.3)."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _hint(status: int | None) -> str:
    model = option("name", "--model")
    hints: dict[int | None, str] = {
        HTTPStatus.UNAUTHORIZED: f"Put a key that it accepts in {KEY_VARIABLE}.",
        HTTPStatus.PAYMENT_REQUIRED: "Check the account's credit.",
        HTTPStatus.FORBIDDEN: f"Check that the key in {KEY_VARIABLE} may use this model.",
        HTTPStatus.NOT_FOUND: f"Check {model}, and the address, which mostly ends in /v1.",
        HTTPStatus.TOO_MANY_REQUESTS: f"Try again later, or with a lower {option('parallel')}.",
    }
    return hints.get(status, f"Check that it is running, and the address and {model}.")
