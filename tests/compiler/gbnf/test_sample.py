import json
import random
import sqlite3

import pytest

from structgen import Constraint, bundled
from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.gbnf.parse import parse_gbnf
from structgen.compiler.gbnf.passes import prepare
from structgen.compiler.gbnf.sample import SentenceSampler
from structgen.errors import ConstraintError
from tests.support.native_grammar import NativeGrammar


def sentences(text, count=50, seed=0):
    sampler, rng = SentenceSampler(parse_gbnf(text)), random.Random(seed)
    return [sampler.sentence(rng) for _ in range(count)]


def source(name):
    return bundled.find("grammars", name).read_text(encoding="utf-8")


def test_a_seed_decides_the_sentences():
    assert sentences(source("json")) == sentences(source("json"))
    assert sentences(source("json")) != sentences(source("json"), seed=1)


def test_a_grammar_that_mostly_grows_still_ends():
    for text in sentences('s ::= "(" s s s s ")" | "[" s s s "]" | "x"'):
        assert text.count("x") == 1 + 3 * text.count("(") + 2 * text.count("[")


def test_every_option_comes_up():
    assert set(sentences('root ::= "a" | "b" "c"? | [de]', 200)) == {"a", "b", "bc", "d", "e"}


@pytest.mark.parametrize("members", [".", '[^"]', "[а-я]", r"[\x01-\x40]"])
def test_open_classes_give_printable_text(members):
    assert all(text.isprintable() for text in sentences(f"root ::= {members}+"))


@pytest.mark.parametrize(
    ("body", "said"), [('"a"{9000000000}', "shortest answer"), ("<[5]>", "token ids")]
)
def test_a_grammar_with_no_sentence_to_write_says_why(body, said):
    with pytest.raises(ConstraintError, match=said):
        sentences(f"root ::= {body}")
    assert set(sentences(f'root ::= {body} | "b"')) == {"b"}


@pytest.mark.parametrize("name", bundled.names("grammars"))
def test_a_bundled_grammar_means_the_same_to_stock_llama_cpp(name):
    stock, rules = NativeGrammar(source(name)), prepare(parse_gbnf(source(name)))
    assert all(map(stock.accepts, sentences(source(name), 10)))
    walks = [text for seed in range(5) if (text := stock.walk(random.Random(seed), limit=400))]
    assert walks
    assert not any(mismatch(rules, text) for text in walks)


def test_the_json_grammar_gives_json():
    kinds = {type(json.loads(text)) for text in sentences(source("json"), 200)}
    assert kinds == {dict, list, str, int, float, bool, type(None)}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        (
            "json",
            '{\n  "a": [1.5e3, "\\ud83d\\ude00"]\n}',
            ['"\\ud83d"', "[1,]", "[" + " " * 9 + "]"],
        ),
        ("arithmetic", "(12.5 + 3) * -2^4", ["1 +", "007", "1  + 2"]),
        ("csv", 'name,note\r\nAda L,"a, ""b""\nc"\n,', ['a"b', "a\n\nb", '"open']),
        (
            "sql",
            "SELECT u.name, COUNT(*) AS n\nFROM users u LEFT JOIN orders o ON o.user_id = u.id "
            "WHERE o.total >= 9.5 AND u.name NOT LIKE 'O''%' "
            "GROUP BY u.name ORDER BY n DESC LIMIT 5;",
            ["DROP TABLE users;", "SELECT 1; SELECT 2", "SELECT 1--1", "SELECT a FROM"],
        ),
    ],
)
def test_a_bundled_grammar_holds_what_its_name_says(name, good, bad):
    assert list(filter(NativeGrammar(source(name)).accepts, [good, *bad])) == [good]


def test_sqlite_parses_what_the_sql_grammar_gives():
    database, complaints = sqlite3.connect(":memory:"), []
    for text in sentences(source("sql"), 60):
        try:
            database.execute(f"EXPLAIN {text}")
        except sqlite3.OperationalError as error:
            complaints.append(str(error))
    database.close()
    assert [said for said in complaints if "syntax" in said or "token" in said] == []


def test_a_bounded_number_is_seldom_drawn_with_an_exponent():
    sampler = SentenceSampler(
        Constraint.from_schema({"type": "number", "exclusiveMinimum": 0}).rules
    )
    rng = random.Random(0)
    assert sum("e" in sampler.sentence(rng).lower() for _ in range(100)) < 3
