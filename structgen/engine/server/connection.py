"""HTTP to one server and to no other, with patience for what may pass."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

import httpx

from structgen.engine.server.address import KEY_VARIABLE, Address
from structgen.engine.server.refusals import RefusedError, pause_asked, reason_in
from structgen.errors import ModelError
from structgen.text import exact_json
from structgen.text.exact_json import Json

Result = TypeVar("Result")

_log = logging.getLogger("structgen")

_HINTS = {
    HTTPStatus.UNAUTHORIZED: f"Put a key that it accepts in {KEY_VARIABLE}.",
    HTTPStatus.PAYMENT_REQUIRED: "Check the account's credit.",
    HTTPStatus.FORBIDDEN: f"Check that the key in {KEY_VARIABLE} may use this model.",
    HTTPStatus.NOT_FOUND: "Check --model, and the address, which mostly ends in /v1.",
    HTTPStatus.TOO_MANY_REQUESTS: "Try again later, or with a lower --parallel.",
}


@dataclass(frozen=True)
class Patience:
    """In seconds. A pause that a server asks for is honoured, up to `throttled` in all."""

    pauses: tuple[float, ...] = (0.5, 1, 2, 4)
    throttled: float = 300
    connecting: float = 10
    silence: float = 600  # A CPU may take minutes over a long prompt.


class Connection:
    def __init__(self, address: Address, patience: Patience) -> None:
        self.address = address
        self._patience = patience
        self._was_reached = False
        self._quiet_until = 0.0
        try:
            self._client = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {address.key}"} if address.key else None,
                timeout=httpx.Timeout(patience.silence, connect=patience.connecting),
                # llama-server drops a connection after a stream, and only TLS makes a new one dear.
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
        """One try: a POST, or with no body a GET. Raises RefusedError, with no secret in it."""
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
            reason = self.address.scrubbed(str(error) or type(error).__name__)
            raise RefusedError(None, reason) from None
        except RefusedError as refusal:
            reason = self.address.scrubbed(refusal.reason)
            raise RefusedError(refusal.status, reason, refusal.wait) from None

    async def patiently(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Tries again while the trouble may pass. One request's Retry-After holds back all."""
        pauses, waited = iter(self._patience.pauses), 0.0
        while True:
            while (quiet := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(quiet)
            try:
                return await attempt()
            except RefusedError as refusal:
                is_asked = refusal.is_throttling or refusal.wait is not None
                usual = next(pauses, self._patience.pauses[-1] if is_asked else None)
                if usual is None or not refusal.may_pass or not self._was_reached:
                    raise
                pause = max(refusal.wait or 0, usual * random.uniform(0.75, 1.25))
                if (waited := waited + pause) > self._patience.throttled:
                    raise self.unusable(refusal) from None
                _log.debug("%s; trying again in %.1f s.", refusal, pause)
                if is_asked:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
            await asyncio.sleep(pause)

    async def optional(self, endpoint: str, body: Json = None) -> dict[str, Json]:
        """The reply of an endpoint that a server need not have; empty where it has none."""

        async def attempt() -> Json:
            async with self.exchange(endpoint, body) as response:
                await response.aread()
                return response.json()

        try:
            reply = await self.patiently(attempt)
        except RefusedError as refusal:
            if refusal.status is None:
                raise self.unusable(refusal) from None
            return {}
        except ValueError:
            return {}
        return reply if isinstance(reply, dict) else {}

    async def require_life(self) -> None:
        """Tells a slow server from a hung one, with a request that needs no work of the model."""
        try:
            async with asyncio.timeout(self._patience.connecting), self.exchange("models"):
                pass
        except TimeoutError:
            raise self.unusable(RefusedError(None, "it is silent")) from None
        except RefusedError as refusal:
            if refusal.may_pass and not refusal.is_throttling:
                raise self.unusable(refusal) from None

    def unusable(self, refusal: RefusedError) -> ModelError:
        state = "cannot be reached" if refusal.status is None else "gives no answers"
        hint = next((hint for status, hint in _HINTS.items() if status == refusal.status), None)
        if refusal.wait:
            hint = f"It asks for a pause of {refusal.wait:,.0f} s. Try again after that."
        return ModelError(
            f"The server at {self.address.base} {state}: {refusal}.",
            hint=hint or "Check that it is running, and the address and --model.",
        )

    async def _refuse(self, response: httpx.Response) -> None:
        if response.has_redirect_location:
            target = self.address.scrubbed(response.headers["location"].partition("?")[0])
            raise ModelError(
                f"The server at {self.address.base} redirects to {target!a}.",
                hint="No redirect is followed, since the key and the documents would go with it. "
                "If you trust that address, give it to --server.",
            )
        await response.aread()
        reason = reason_in(response.text).strip() or response.reason_phrase
        raise RefusedError(response.status_code, reason, pause_asked(response.headers))
