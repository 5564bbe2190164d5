import random

import pytest

from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.gbnf.parse import parse_gbnf
from structgen.compiler.gbnf.printer import to_gbnf
from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Literal,
    Ref,
    RuleBuilder,
    Token,
    chars,
    choice,
    optional,
    repeat,
    sequence,
    trie,
)
from structgen.errors import ConstraintError
from structgen.text.charset import CharSet
from tests.support.native_grammar import NativeGrammar

A, B = Literal("a"), Literal("b")


def native(root, **rules):
    return NativeGrammar(to_gbnf({"root": root, **rules}))


def chain(length, body):
    rules = {f"r{n}": body(n, Ref(f"r{n + 1}")) for n in range(length)}
    return native(Ref("r0"), **rules, **{f"r{length}": Literal("z")})


def test_rules_come_in_order_of_use_and_unused_ones_are_dropped():
    rules = {"unused": A, "b": B, "c": A, "a": Ref("c"), "root": sequence(Ref("a"), Ref("b"))}
    assert to_gbnf(rules) == 'root ::= a b\na ::= c\nc ::= "a"\nb ::= "b"\n'


def test_letters_are_printed_as_themselves_and_invisible_characters_are_escaped():
    printed = to_gbnf({"root": Literal("Жук 語\u200b\u202e\ufe0f\x7f\n")})
    assert printed == 'root ::= "Жук 語\\u200B\\u202E\\uFE0F\\x7F\\n"\n'


@pytest.mark.parametrize("members", ["^a", "]-[", "+,-", "-a", '\\"', "#\n", "\u0301é", "😀😁😂"])
def test_a_class_holds_exactly_its_members(members):
    grammar = native(chars(CharSet.of(members)))
    candidates = '^a]-[+,.\\"#\n\u0301é😀😁😂😃bZ'
    assert {each for each in candidates if grammar.accepts(each)} == set(members)


def test_a_complement_lets_no_surrogate_through():
    grammar = native(chars(~CharSet.of("é")))
    assert [grammar.accepts(each) for each in "èé\ud800😀"] == [True, False, False, True]


def test_a_long_choice_is_wrapped_and_keeps_every_option():
    words = [f"{number}-option" for number in range(60)]
    text = to_gbnf({"root": choice(*map(Literal, words), EMPTY)})
    assert max(map(len, text.splitlines())) <= 100
    assert all(map(NativeGrammar(text).accepts, [*words, ""]))


@pytest.mark.parametrize(("least", "most"), [(0, 2001), (2500, 2500), (1999, 4321), (2001, None)])
def test_counts_above_two_thousand_are_exact(least, most):
    grammar = native(repeat(A, least, most))
    for count in {max(least - 1, 0), least, 3000, most or 5000, (most or 5000) + 1}:
        assert grammar.accepts("a" * count) == (least <= count <= (most or count)), count


def test_every_count_up_to_a_large_maximum_may_end_the_text():
    rules = parse_gbnf(to_gbnf({"root": sequence(repeat(A, 0, 4100), B)}))
    for count in (0, 999, 1000, 1001, 1999, 2000, 3999, 4000, 4100):
        assert mismatch(rules, "a" * count + "b") is None, count
    assert mismatch(rules, "a" * 4101 + "b").offset == 4100


@pytest.mark.parametrize("most", [2**31, 10**400])
def test_a_huge_maximum_takes_few_rules(most):
    text = to_gbnf({"root": repeat(A, 1, most)})
    assert len(text) < 1500
    assert NativeGrammar(text).accepts("a" * 3500)


def test_a_large_count_inside_itself_does_not_double_the_stacks():
    grammar = native(sequence(Literal("["), repeat(Ref("root"), 0, 5000), Literal("]")))
    assert grammar.accepts("[" * 60 + "]" * 60)


def test_repeats_of_repeats_load_whatever_their_product():
    grammar = native(repeat(sequence(optional(repeat(A, 1, 2000)), B), 0, 2000))
    assert grammar.accepts("aab" + "b" * 1999)
    assert not grammar.accepts("b" * 2001)


def test_a_repeat_of_something_that_may_be_empty_loads():
    grammar = native(repeat(Ref("x"), 5, 1000), x=Ref("y"), y=optional(A))
    assert [grammar.accepts("a" * n) for n in (0, 1000, 1001)] == [True, True, False]


def test_groups_may_nest_past_llama_cpps_limit():
    expr = B
    for _ in range(2000):
        expr = sequence(A, repeat(expr, 0, 1))
    grammar = native(expr)
    assert grammar.accepts("a" * 2000 + "b")
    assert not grammar.accepts("a" * 1999 + "b")


def test_a_long_ladder_of_rules_loads():
    grammar = chain(400, lambda n, rest: choice(Literal(f"k{n}"), rest))
    assert [grammar.accepts(text) for text in ("k0", "k399", "z", "k400")] == [1, 1, 1, 0]


def test_rules_that_each_begin_twice_with_the_next_load():
    grammar = chain(60, lambda n, rest: choice(sequence(rest, A), sequence(rest, B)))
    assert grammar.accepts("z" + "ab" * 30)
    assert not grammar.accepts("z" + "a" * 59)


def test_token_sets_that_share_a_first_id_do_not_abort_llama_cpp():
    grammar = native(choice(*(Token(f"<[97-{last}]>") for last in (98, 99, 100, 101))))
    assert [grammar.accepts(text) for text in "aef"] == [True, True, False]


def test_an_option_that_matches_nothing_is_dropped_and_such_a_root_is_refused():
    assert to_gbnf({"root": choice(A, Ref("x")), "x": NEVER}) == 'root ::= "a"\n'
    with pytest.raises(ConstraintError, match="No text satisfies"):
        to_gbnf({"root": NEVER})


@pytest.mark.parametrize("count", [1, 5, 40, 10_000])
def test_a_trie_holds_exactly_its_words(count):
    rng = random.Random(count)
    drawn = ["".join(rng.choices('abcЖ"-', k=rng.randint(0, 8))) for _ in range(count + 200)]
    words, builder = set(drawn[:count]), RuleBuilder()
    builder.rules["root"] = trie(drawn[:count], builder, "word")
    grammar = NativeGrammar(to_gbnf(builder.rules))
    for text in drawn[-400:]:
        assert grammar.accepts(text) == (text in words), text
