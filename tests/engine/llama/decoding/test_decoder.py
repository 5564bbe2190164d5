"""Which tokens are drafted. That drafts change no answer is tested with the scheduler."""

import pytest

from structgen import Constraint
from structgen.engine.llama.decoding.decoder import PromptLookup
from structgen.engine.llama.decoding.hypothesis import GrammarState, Hypothesis
from structgen.engine.protocol import Request
from tests.support.engines import asking


@pytest.fixture
def drafted(hybrid, vocabulary_of):
    vocabulary = vocabulary_of(hybrid)

    def draft(prompt, pattern):
        constraint, lookup = Constraint.from_regex(pattern), PromptLookup()
        grammar = GrammarState.start(vocabulary, constraint.gbnf)
        answer = Hypothesis(Request(asking(""), constraint), vocabulary, grammar, 50)
        lookup.price = 0.5
        return vocabulary.detokenize(lookup.propose(vocabulary.tokenize(prompt), answer).tokens)

    return draft


def test_a_value_is_drafted_only_where_the_examples_agree_on_it(drafted):
    assert drafted("1;colour=red,2;colour=red,3;colour=", "[a-z]+") == b"red"
    assert drafted("1;colour=tan,2;colour=red,3;colour=", "[a-z]+") == b""


def test_nothing_is_drafted_from_the_last_choice_on(drafted):
    assert drafted("1;colour=red-ink,2;colour=", "[a-z]{3}-ink") == b"re"
