"""The interface between extraction and an engine: a `Request` goes in, a `Completion` comes out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from structgen.documents.document import PageImage
from structgen.errors import UsageError, option

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"


_MINIMUMS = {"gpu_layers": 0, "ctx_size": 1, "threads": 1, "parallel": 1}


@dataclass(frozen=True)
class Message:
    """One turn of a conversation.

    `content` is always plain text to the model, even where it spells a special token. Each of the
    `images` stands before the character of `content` at its offset; no image may be in the shared
    part of a prompt.
    """

    role: str
    content: str
    images: tuple[tuple[int, PageImage], ...] = ()


@dataclass(frozen=True)
class Prompt:
    """What the model reads before it answers.

    `shared` is how many characters of content, counted from the start, other prompts have too; an
    engine may cache them. `raw` leaves the chat template out. `opening` is text put at the start of
    the model's turn, outside the constraint. `thought` is None with thinking off, empty to ask the
    model to think, and afterwards the text that it thought.
    """

    messages: tuple[Message, ...]
    shared: int = 0
    raw: bool = False
    opening: str = ""
    thought: str | None = None

    @property
    def images(self) -> list[PageImage]:
        return [image for message in self.messages for _, image in message.images]


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How tokens are chosen, and when an answer is stopped. The default is greedy decoding.

    `top_k`, `top_p` and `min_p` apply to the tokens that the grammar allows.
    """

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    max_tokens: int = 2048
    timeout: float | None = None
    stop: tuple[str, ...] = ()
    logit_bias: Mapping[str, float] = field(default_factory=dict)
    beams: int = 1

    def __post_init__(self) -> None:
        stop: Iterable[str] = self.stop
        object.__setattr__(self, "stop", (stop,) if isinstance(stop, str) else tuple(stop))
        rules = {
            "temperature must be from 0 to 100": 0 <= self.temperature <= 100,
            "top_k must be at least 1": self.top_k is None or self.top_k >= 1,
            "top_p must be above 0 and at most 1": 0 < self.top_p <= 1,
            "min_p must be from 0 to 1": 0 <= self.min_p <= 1,
            "seed must not be negative": self.seed is None or self.seed >= 0,
            "max_tokens must be at least 1": self.max_tokens >= 1,
            "timeout must be above 0": self.timeout is None or self.timeout > 0,
            "stop must not be empty": all(self.stop),
            "beams must be from 1 to 32": 1 <= self.beams <= 32,
            "beams needs a temperature of 0": self.beams == 1 or self.temperature == 0,
        }
        for rule, holds in rules.items():
            if not holds:
                name, requirement = rule.split(maxsplit=1)
                raise UsageError(f"{option(name)} {requirement}.")

    def end_of_stop_text(self, text: str, start: int) -> int | None:
        """Return where the first stop text ends, among those that end after `start`, or None."""
        found = ((text.find(stop, max(0, start - len(stop) + 1)), stop) for stop in self.stop)
        return min((at + len(stop) for at, stop in found if at >= 0), default=None)


@dataclass(frozen=True)
class Ranking:
    """How to score whole choices: by log-probability, less the choice's entry in `offsets`.

    A choice that is sure to end more than `margin` behind the best is dropped without a score.
    `prefixes` are scored in place of the constraint's choices, as starts of an answer.
    """

    offsets: Mapping[str, float] = field(default_factory=dict)
    margin: float = float("inf")
    prefixes: tuple[str, ...] = ()


Observer = Callable[[str], bool]
"""Is called with the answer so far, and halts it by returning True."""


LogitPenalty = Callable[[str, str], float]
"""Gives the cost, in nats, of adding a token's text to the answer so far. It settles near ties."""


@dataclass(frozen=True)
class Request:
    """One completion to generate.

    `prefill` is a start of the answer that is already settled; the constraint must allow it.
    `avoid` asks for another answer than those for which it returns True: beam search skips them,
    and a server samples. With `ranking`, the constraint's choices are scored whole and the best is
    the answer. `verbatim` says that the grammar holds fields to a document's text, so the schema
    alone cannot stand in for it. Each of `branches` is a prefill: they are continued side by side,
    and give the completion's `branches`. `keeps_prompt` says that a follow-up will go on from the
    prompt in another way.
    """

    prompt: Prompt
    constraint: "Constraint | None" = None
    sampling: Sampling = field(default_factory=Sampling)
    observer: Observer | None = None
    prefill: str = ""
    avoid: Callable[[str], bool] | None = None
    trace: bool = False
    ranking: Ranking | None = None
    verbatim: bool = False
    logit_penalty: LogitPenalty | None = None
    branches: tuple[str, ...] = ()
    keeps_prompt: bool = False


@dataclass(frozen=True)
class TokenCandidate:
    """A leading token at one step, with its probability `before` and `after` the grammar's mask."""

    text: str
    logit: float
    before: float
    after: float
    allowed: bool
    taken: bool


@dataclass(frozen=True)
class DecodeStep:
    """One token of a completion, which wrote the characters from `start` to `end`.

    `logprob` is the model's own, before the grammar's mask, and None for a forced token.
    `preferred` is the text of the model's top token, where the grammar ruled that out. `candidates`
    is filled only when the request asks for a trace.
    """

    start: int
    end: int
    logprob: float | None
    preferred: str | None = None
    candidates: tuple[TokenCandidate, ...] = ()


class FinishReason(Enum):
    """Why a completion ended."""

    COMPLETE = auto()
    STOP_TEXT = auto()
    HALTED = auto()  # By the observer.
    MAX_TOKENS = auto()
    CONTEXT_FULL = auto()
    TIMEOUT = auto()
    TOO_LONG = auto()  # The prompt does not fit the context.
    DEAD_END = auto()  # No token is allowed.
    STACK_LIMIT = auto()  # An ambiguous grammar has too many parse stacks to follow.
    REFUSED = auto()  # By a server.


@dataclass(frozen=True)
class Completion:
    """The text that a request produced, with how it was produced.

    `seconds` runs from when the model began on the request. `scores` holds the choices' scores
    after a ranking. A server may give no `steps`, only a count in `reported_tokens`. `message` says
    why a server refused, or else is a note for the record.
    """

    text: str
    finish_reason: FinishReason
    prompt_tokens: int
    steps: tuple[DecodeStep, ...] = ()
    seconds: float = 0.0
    scores: Mapping[str, float] = field(default_factory=dict)
    reported_tokens: int | None = None
    message: str = ""
    branches: tuple["Completion", ...] = ()

    @property
    def completion_tokens(self) -> int:
        return len(self.steps) if self.reported_tokens is None else self.reported_tokens


@dataclass(frozen=True, kw_only=True)
class EngineSettings:
    """How a model is run. None means that the engine chooses from the machine and the work."""

    lora: Path | None = None
    gpu_layers: int | None = None
    ctx_size: int | None = None
    threads: int | None = None
    parallel: int | None = None
    cache: bool = True

    def __post_init__(self) -> None:
        for name, minimum in _MINIMUMS.items():
            value = getattr(self, name)
            if value is not None and (isinstance(value, str) or value < minimum):
                raise UsageError(f"{option(name)} must be a number from {minimum} up, or None.")


@dataclass(frozen=True)
class TurnTokens:
    """A prompt's tokens, an answer's with its end token, and where in its text each ends."""

    prompt: list[int]
    answer: list[int]
    ends: list[int]


class Engine(Protocol):
    """Generates completions for many requests at once, doing a little work at each `poll`."""

    @property
    def name(self) -> str:
        """The model's name, as a record gives it."""

    @property
    def capacity(self) -> int:
        """How many requests the engine can usefully hold at once."""

    @property
    def context_limit(self) -> int:
        """The most tokens in a prompt and its answer. A server's may drop after a refusal."""

    @property
    def can_think(self) -> bool:
        """Whether the model's chat template has a block for reasoning."""

    @property
    def thought_end(self) -> str:
        """The tag with which the model closes that block."""

    @property
    def controls_decoding(self) -> bool:
        """Whether the engine picks each token, and so takes a prefill and keeps to the grammar."""

    def accepts_images(self, *, asked: bool) -> bool:
        """Whether prompts may hold images. An engine that cannot tell returns `asked`."""

    def render(self, prompt: Prompt) -> str:
        """Return the prompt as the model reads it, with the chat template applied."""

    def count_tokens(self, prompt: Prompt) -> int: ...

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        """Queue a request and return its ticket.

        A `follow_up` goes to the front, while the conversation that it continues is still cached.
        """

    def poll(self) -> list[tuple[int, Completion]]:
        """Do one step of work, and return the completions that finished, each with its ticket."""

    def cancel(self, ticket: int) -> None: ...

    def close(self) -> None: ...
