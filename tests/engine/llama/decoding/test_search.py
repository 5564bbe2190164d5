"""Beams and ranking, against the probability of each whole answer worked out the slow way."""

import itertools
from contextlib import closing

import pytest

from structgen import Constraint
from structgen.engine.llama.decoding.sampler import log_total
from structgen.engine.llama.runtime.context import BatchEntry, ContextSize, LlamaContext
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.protocol import FinishReason, Ranking, Request, Sampling
from tests.support.engines import answers, asking, open_engine

PROMPT = asking("Pick-one.")
TRIPLES = ["".join(letters) for letters in itertools.product("abc", repeat=3)]
CHOICES = ["tea", "tea-cake", "teal", "a-choice-of-many-more-tokens", *TRIPLES]


def whole_logprobs(path, prompt_text, texts):
    with closing(Weights(path)) as weights:
        vocabulary, found = Vocabulary(weights.vocabulary()), {}
        prompt = vocabulary.tokenize(prompt_text, parse_special=True)
        with closing(LlamaContext(weights, ContextSize(256, 1, 256, 64), 1)) as context:
            for text in texts:
                context.truncate(0, 0)
                (rows,) = context.decode(
                    [BatchEntry(0, prompt + list(text.encode()), len(text) + 1)]
                )
                pairs = zip(rows, [*text.encode(), vocabulary.end], strict=True)
                found[text] = sum(float(row[token]) - log_total(row) for row, token in pairs)
    return found


def ranked(engine, **ranking):
    request = Request(PROMPT, Constraint.from_choices(CHOICES), ranking=Ranking(**ranking))
    return answers(engine, [request])[0]


def test_ranking_scores_each_choice_whole(any_cache):
    with open_engine(any_cache) as engine:
        answer, expected = ranked(engine), whole_logprobs(any_cache, engine.render(PROMPT), CHOICES)
    assert answer.scores == pytest.approx(expected, abs=0.1)
    assert answer.text == max(expected, key=expected.get)


def test_pruning_drops_only_choices_that_cannot_come_near(hybrid):
    with open_engine(hybrid) as engine:
        full, pruned = ranked(engine), ranked(engine, margin=3)
    best = max(full.scores.values())
    assert pruned.text == full.text
    assert {c for c, score in full.scores.items() if score > best - 2.9} <= set(pruned.scores)
    assert len(pruned.scores) < len(full.scores)


def test_an_offset_lets_an_unlikely_choice_win_through_the_pruning(hybrid):
    with open_engine(hybrid) as engine:
        answer = ranked(engine, margin=1, offsets={"a-choice-of-many-more-tokens": -1000})
    assert answer.text == "a-choice-of-many-more-tokens"


def test_enough_beams_find_the_likeliest_answer_and_then_the_next(any_cache):
    constraint, sampling = Constraint.from_choices(TRIPLES), Sampling(beams=27)
    with open_engine(any_cache) as engine:
        expected = whole_logprobs(any_cache, engine.render(PROMPT), TRIPLES)
        best, second, *_ = sorted(expected, key=expected.get, reverse=True)
        avoided = [None, lambda text: text == best, lambda _: True]
        found = answers(engine, [Request(PROMPT, constraint, sampling, avoid=a) for a in avoided])
    assert [answer.text for answer in found[:2]] == [best, second]
    assert found[2].finish_reason is FinishReason.DEAD_END


def test_beams_that_all_run_out_of_tokens_are_cut_off(hybrid):
    request = Request(PROMPT, Constraint.from_regex("[ab]{9}"), Sampling(beams=2, max_tokens=4))
    with open_engine(hybrid) as engine:
        assert answers(engine, [request])[0].finish_reason is FinishReason.MAX_TOKENS
