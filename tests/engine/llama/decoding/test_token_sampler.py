from collections import Counter

import numpy as np
import pytest

from structgen import Constraint
from structgen.engine.llama.decoding.hypothesis import GrammarState, Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler, best_allowed
from structgen.engine.protocol import FinishReason, Request, Sampling
from structgen.errors import ConstraintError, UsageError
from tests.support.engines import asking

DRAWS = 4000
CHI_SQUARE_AT_ONE_IN_A_THOUSAND = {1: 10.8, 2: 13.8, 3: 16.3}


def start(vocabulary, constraint, prefill=""):
    grammar = constraint and GrammarState.start(vocabulary, constraint.gbnf)
    hypothesis = Hypothesis(Request(asking(""), constraint), vocabulary, grammar, token_limit=100)
    hypothesis.append_text(prefill)
    return hypothesis


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({}, "abcd"), ({"top_k": 3}, "abc"), ({"top_p": 0.7}, "ab"), ({"min_p": 0.3}, "abc")],
)
def test_a_draw_follows_the_masked_distribution(hybrid, vocabulary_of, settings, kept):
    vocabulary = vocabulary_of(hybrid)
    hypothesis = start(vocabulary, Constraint.from_regex("[a-d]"))
    logits = np.full(vocabulary.size, 3.0, np.float32)  # The masked tokens hold nearly all of it.
    logits[list(b"abcd")] = [1.0, 0.5, 0.0, -1.0]
    sampler = TokenSampler(Sampling(temperature=1.5, seed=1, **settings), vocabulary)
    seen = Counter(chr(sampler.sample(logits, hypothesis)) for _ in range(DRAWS))
    weights = np.exp(logits[list(kept.encode())] / 1.5)
    expected = DRAWS * weights / weights.sum()
    assert sorted(seen) == list(kept)
    chi_square = sum((seen[c] - e) ** 2 / e for c, e in zip(kept, expected, strict=True))
    assert chi_square < CHI_SQUARE_AT_ONE_IN_A_THOUSAND[len(kept) - 1]


@pytest.mark.parametrize("pattern", ["qz", "[0-9]{1,3}", '"[^"]*"', "ж|я", "a?"])
def test_the_best_allowed_tokens_are_those_of_the_full_mask(wordy, vocabulary_of, pattern):
    vocabulary = vocabulary_of(wordy)
    hypothesis = start(vocabulary, Constraint.from_regex(pattern))
    allowed = [token for token in range(vocabulary.size) if hypothesis.allows(token)]
    rng = np.random.default_rng(0)
    for count in (1, 1, 1, 3, 1, 50):
        logits = rng.standard_normal(vocabulary.size, np.float32)
        expected = sorted(allowed, key=lambda token: -logits[token])[:count]
        assert best_allowed(logits, hypothesis, count) == expected


def test_a_model_that_fights_the_grammar_costs_no_full_mask(wordy, vocabulary_of, monkeypatch):
    vocabulary, asked = vocabulary_of(wordy), []
    hypothesis = start(vocabulary, Constraint.from_regex("Z"))
    logits = np.random.default_rng(0).standard_normal(vocabulary.size, np.float32)
    logits[ord("Z")] = -50
    allowed = GrammarState.allowed
    monkeypatch.setattr(GrammarState, "allowed", lambda s, t: asked.append(len(t)) or allowed(s, t))
    assert best_allowed(logits, hypothesis, 1) == [ord("Z")]
    assert sum(asked) < vocabulary.size / 5


def test_a_control_token_does_not_pass_for_its_spelling(tiny, vocabulary_of):
    vocabulary = vocabulary_of(tiny)
    hypothesis = start(vocabulary, Constraint.from_regex(".*"))
    (marker,) = vocabulary.tokenize("<|im_start|>", parse_special=True)
    assert hypothesis.grammar.allows(marker)
    assert not hypothesis.allows(marker)


def test_malformed_utf8_cannot_be_written(hybrid, vocabulary_of):
    hypothesis = start(vocabulary_of(hybrid), None)
    assert not hypothesis.allows(0x80)
    assert not hypothesis.allows(0)
    hypothesis.append(0xE0)
    assert not hypothesis.allows(0x83)  # Overlong.
    assert not hypothesis.allows(257)  # The end, inside a character.
    hypothesis.append(0xA4)
    hypothesis.append(0x95)
    assert hypothesis.text == "क"


def test_taking_a_refused_token_is_a_dead_end_and_no_abort(hybrid, vocabulary_of):
    for token in (ord("b"), 257):
        hypothesis = start(vocabulary_of(hybrid), Constraint.from_regex("a"))
        hypothesis.append(token)
        assert hypothesis.finish_reason is FinishReason.DEAD_END


def test_forced_text_goes_in_as_the_model_would_tokenize_it(tiny, vocabulary_of):
    vocabulary = vocabulary_of(tiny)
    hypothesis = start(vocabulary, Constraint.from_regex("The answer is (yes|no) and that is all"))
    hypothesis.append_forced()
    # The space is left to the model, whose tokens hold it with the word after it.
    assert hypothesis.tokens == vocabulary.tokenize("The answer is")
    hypothesis.append_text(" yes")
    hypothesis.append_forced()
    assert hypothesis.tokens == vocabulary.tokenize("The answer is yes and that is all")
    assert hypothesis.finish_reason is FinishReason.COMPLETE


def test_a_grammar_whose_readings_keep_doubling_is_given_up(hybrid, vocabulary_of):
    vocabulary = vocabulary_of(hybrid)
    grammar = GrammarState.start(vocabulary, 'root ::= "(" root "a" | "(" root "b" | "x"')
    hypothesis = Hypothesis(Request(asking("")), vocabulary, grammar, token_limit=100)
    hypothesis.append_text("(" * 40)
    assert hypothesis.finish_reason is FinishReason.STACK_LIMIT


def test_a_grammar_that_llama_cpp_refuses_is_an_error(hybrid, vocabulary_of, capfd):
    for gbnf in ("", "root ::= <no_such_token>"):
        with pytest.raises(ConstraintError, match="refuses"):
            GrammarState.start(vocabulary_of(hybrid), gbnf)
    assert capfd.readouterr().err == ""


def test_a_bias_on_a_token_that_does_not_exist_is_an_error(hybrid, vocabulary_of):
    with pytest.raises(UsageError, match="no token"):
        TokenSampler(Sampling(logit_bias={"<[99999]>": 1}), vocabulary_of(hybrid))


@pytest.mark.parametrize(("lead", "winner"), [(1, "b"), (3, "a"), (9, "a")])
def test_a_logit_penalty_settles_only_a_close_call(hybrid, vocabulary_of, lead, winner):
    vocabulary = vocabulary_of(hybrid)
    hypothesis = start(vocabulary, Constraint.from_regex("[ab]"))
    logits = np.zeros(vocabulary.size, np.float32)
    logits[list(b"abc")] = [20 + lead, 20, 19]
    cost = 2 if lead < 9 else 50
    sampler = TokenSampler(Sampling(), vocabulary, lambda text, piece: cost * (piece == "a"))
    total = np.exp(logits).sum()
    assert chr(sampler.sample(logits, hypothesis)) == winner
    assert np.exp(logits).sum() == pytest.approx(total, rel=1e-4)


def test_no_logit_penalty_is_held_against_a_part_of_a_character(hybrid, vocabulary_of):
    vocabulary = vocabulary_of(hybrid)
    hypothesis = start(vocabulary, Constraint.from_regex('[龘"]'))
    logits, first_byte = np.zeros(vocabulary.size, np.float32), "龘".encode()[0]
    logits[[first_byte, ord('"')]] = [21, 20]
    sampler = TokenSampler(Sampling(), vocabulary, lambda text, piece: 2 * (piece not in '龘"'))
    assert sampler.sample(logits, hypothesis) == first_byte
