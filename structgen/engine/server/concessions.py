"""What a request can do without. Some servers refuse a field that others ignore."""

from dataclasses import dataclass

from structgen.engine.server.refusals import RefusedError
from structgen.text.exact_json import Json

# The least missed first, each with the fields that cannot stay without it.
_SPARE = {
    "stream_options": (),
    "chat_template_kwargs": (),
    "reasoning_effort": (),
    "top_logprobs": (),
    "logprobs": ("top_logprobs",),
    "stream": ("stream_options",),
    "temperature": (),
}


@dataclass(frozen=True)
class Concessions:
    dropped: frozenset[str] = frozenset()
    limit_field: str = "max_tokens"

    def applied(self, body: dict[str, Json]) -> dict[str, Json]:
        return {
            self.limit_field if name == "max_tokens" else name: value
            for name, value in body.items()
            # A temperature above 0 was asked for, so its refusal must be heard of.
            if name not in self.dropped or (name == "temperature" and value)
        }

    def after(self, refusal: RefusedError) -> "Concessions | None":
        """With one more, if the refusal asks for one."""
        if self.limit_field == "max_tokens" and refusal.names("max_completion_tokens"):
            return Concessions(self.dropped, "max_completion_tokens")
        for name, companions in _SPARE.items():
            if name not in self.dropped and refusal.names(name):
                return Concessions(self.dropped | {name, *companions}, self.limit_field)
        return None
