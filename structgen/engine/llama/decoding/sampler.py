"""Chooses the next token from the logits, asking the grammar about as few tokens as it can."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.runtime.context import Logits
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.protocol import LogitPenalty, Sampling, TokenCandidate
from structgen.errors import UsageError, option

_FEW, _MANY = 32, 2048
_NEAR = 6.0
_TRACED = 5
_CLOSE_CALL = 5.0  # Nats: no penalty lifts a token from further behind.
_MOST_CONTENDERS = 8


class TokenSampler:
    """Applies one request's `Sampling` and logit penalty."""

    def __init__(
        self,
        sampling: Sampling,
        vocabulary: Vocabulary,
        logit_penalty: LogitPenalty | None = None,
        *,
        trace: bool = False,
        end_alias: int | None = None,
    ) -> None:
        self._end, self._end_alias = vocabulary.end, end_alias
        self._sampling = sampling
        self._logit_penalty = None if sampling.temperature else logit_penalty
        self._trace = trace
        self._bias = _bias_by_token(sampling.logit_bias, vocabulary)
        self._random = np.random.default_rng(sampling.seed) if sampling.temperature else None

    def biased(self, logits: Logits) -> Logits:
        """Add the logit bias to `logits` in place, and return them.

        The chance of `end_alias`, a token that the model ends its answers with, goes to the end.
        """
        if self._end_alias is not None and self._end is not None:
            logits[self._end] = np.logaddexp(logits[self._end], logits[self._end_alias])
            logits[self._end_alias] = -np.inf
        for token, amount in self._bias.items():
            logits[token] += amount
        return logits

    def sample(self, logits: Logits, hypothesis: Hypothesis) -> int | None:
        """Return the next token, or None if no token is allowed."""
        scores = logits
        if self._random is not None:
            # The best allowed token under Gumbel noise is a draw from the masked distribution.
            waits = self._random.standard_exponential(len(logits), np.float32)
            noise: Logits = -np.log(np.maximum(waits, np.finfo(np.float32).tiny))
            scores = self._truncated(logits, hypothesis) + noise * self._sampling.temperature
        best = next(iter(best_allowed(scores, hypothesis, 1)), None)
        if best is None or self._logit_penalty is None:
            return best
        return _apply_penalty(best, logits, hypothesis, self._logit_penalty)

    def commit(self, token: int, logits: Logits, hypothesis: Hypothesis) -> None:
        """Append the token to the hypothesis, with what the logits say of it."""
        favourite, total = int(logits.argmax()), log_total(logits)
        overruled = favourite != token and not hypothesis.allows(favourite)
        hypothesis.append(
            token,
            float(logits[token]) - total,
            hypothesis.vocabulary.text(favourite) if overruled else None,
            _traced_candidates(token, logits, hypothesis) if self._trace else (),
        )

    def _truncated(self, logits: Logits, hypothesis: Hypothesis) -> Logits:
        """Apply top-k, top-p and min-p, in llama.cpp's order and before the temperature."""
        sampling = self._sampling
        if sampling.top_k is None and sampling.top_p == 1 and sampling.min_p == 0:
            return logits
        if sampling.top_k is None:
            kept = _all_allowed(logits, hypothesis)
        else:
            kept = np.array(best_allowed(logits, hypothesis, sampling.top_k), np.intp)
        truncated = np.full_like(logits, -np.inf)
        if len(kept):
            weights = np.exp((logits[kept] - logits[kept[0]]).astype(np.float64))
            before = np.cumsum(weights) - weights
            kept = kept[(before < sampling.top_p * weights.sum()) & (weights >= sampling.min_p)]
            truncated[kept] = logits[kept]
        return truncated


def best_allowed(scores: Logits, hypothesis: Hypothesis, count: int) -> list[int]:
    """Return up to `count` allowed tokens, the best first."""
    favourite = int(scores.argmax())
    if count == 1 and math.isfinite(scores[favourite]) and hypothesis.allows(favourite):
        return [favourite]
    found: list[int] = []
    for candidates in _widening(scores, scores[favourite], hypothesis):
        allowed = map(int, _by_grammar(candidates, scores, hypothesis))
        found = list(islice(filter(hypothesis.is_text, allowed), count))
        if len(found) == count:
            break
    return found


def log_total(logits: Logits) -> float:
    """Return the log-sum-exp, which a logit must lose to become a log-probability."""
    most = logits.max()
    return float(most) + math.log(np.exp(logits - most).sum())


def _apply_penalty(
    best: int, logits: Logits, hypothesis: Hypothesis, logit_penalty: LogitPenalty
) -> int:
    """Penalise the tokens near `best` in `logits`, keeping their total, and return the winner."""
    close = np.flatnonzero(logits > logits[best] - _CLOSE_CALL)
    # Part of a character matches no document, and would lose to whatever ends the string.
    if len(close) == 1 or "\ufffd" in hypothesis.vocabulary.text(best):
        return best
    close = close[logits[close] <= logits[best]]
    allowed = _by_grammar(close[_top(logits[close], _FEW)], logits, hypothesis).tolist()
    tokens = list(islice(filter(hypothesis.is_text, allowed), _MOST_CONTENDERS))
    if len(tokens) < 2:
        return best
    costs = [logit_penalty(hypothesis.text, hypothesis.vocabulary.text(token)) for token in tokens]
    worth = logits[tokens] - np.array(costs, np.float32)
    logits[tokens] = worth + (log_total(logits[tokens]) - log_total(worth))
    winner: int = tokens[worth.argmax()]
    return winner


def _widening(scores: Logits, most: float, hypothesis: Hypothesis) -> Iterator[NDArray[np.intp]]:
    """Yield ever longer lists of the best tokens. The last holds all that can be allowed."""
    # A comparison is ten times as quick as a partition, and what is near the best is seldom much.
    if len(near := np.flatnonzero(scores > most - _NEAR)) <= _MANY // 8:
        yield near
    if not hypothesis.vocabulary.is_indexed:
        yield _top(scores, _FEW)
        yield _top(scores, _MANY)
    pool = hypothesis.next_tokens()
    among = scores if pool is None else scores[pool]
    width = _FEW
    while width < len(among) // 8:
        yield _top(among, width) if pool is None else pool[_top(among, width)]
        width *= 16
    yield np.arange(len(scores)) if pool is None else pool


def _top(scores: Logits, count: int) -> NDArray[np.intp]:
    count = min(count, len(scores))
    return np.argpartition(scores, -count)[-count:]


def _by_grammar(
    candidates: NDArray[np.intp], scores: Logits, hypothesis: Hypothesis
) -> NDArray[np.intp]:
    """Return the candidates that the grammar allows, the best first."""
    kept = candidates[np.isfinite(scores[candidates])]
    if hypothesis.grammar and len(kept):
        kept = kept[hypothesis.grammar.allowed(kept)]
    kept = np.sort(kept)  # np.unique would import numpy.ma, which takes as long as several tokens.
    kept = kept[np.diff(kept, prepend=-1) > 0]
    return kept[np.argsort(-scores[kept], kind="stable")]


def _all_allowed(logits: Logits, hypothesis: Hypothesis) -> NDArray[np.intp]:
    """Return all allowed tokens, best first. In the far tail, only the grammar is checked."""
    pool = hypothesis.next_tokens() if hypothesis.vocabulary.is_indexed else None
    kept = _by_grammar(np.arange(len(logits)) if pool is None else pool, logits, hypothesis)
    leaders = [token for token in kept[:_MANY].tolist() if hypothesis.is_text(token)]
    return np.concatenate([np.array(leaders, np.intp), kept[_MANY:]])


def _traced_candidates(
    taken: int, logits: Logits, hypothesis: Hypothesis
) -> tuple[TokenCandidate, ...]:
    total, allowed_total = log_total(logits), log_total(logits[_all_allowed(logits, hypothesis)])
    tokens = sorted({taken, *_top(logits, _TRACED).tolist()}, key=lambda token: -logits[token])
    return tuple(
        TokenCandidate(
            text=hypothesis.vocabulary.piece(token).decode(errors="backslashreplace"),
            logit=(logit := float(logits[token])),
            before=math.exp(logit - total),
            after=math.exp(logit - allowed_total) if hypothesis.allows(token) else 0.0,
            allowed=hypothesis.allows(token),
            taken=token == taken,
        )
        for token in tokens
    )


def _bias_by_token(bias: Mapping[str, float], vocabulary: Vocabulary) -> dict[int, float]:
    """Key a bias by token. A text stands for its first token, and `<[7]>` for that id."""
    by_token = {}
    for text, amount in bias.items():
        if text.startswith("<[") and text.endswith("]>") and text[2:-2].isdecimal():
            tokens = [int(text[2:-2])]
        else:
            tokens = vocabulary.tokenize_within(text, parse_special=True)
        if not tokens or tokens[0] >= vocabulary.size:
            raise UsageError(
                f"{option('logit_bias')} names {text!r}, for which this model has no token."
            )
        by_token[tokens[0]] = amount
    return by_token
