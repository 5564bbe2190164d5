import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structgen.repair import RepairError, repair
from structgen.text.exact_json import dumps
from structgen.validation import Validator


def mended(text, schema=True, **options):
    return dumps(repair(text, schema, **options).value)


def field(schema):
    return {"type": "object", "properties": {"x": schema}, "required": ["x"]}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.text("\"'`\\,:{}[]/#\n u"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(JSON, st.sampled_from([None, 2]), st.booleans())
def test_valid_json_comes_back_unchanged_and_without_remark(value, indent, ascii_only):
    result = repair(json.dumps(value, indent=indent, ensure_ascii=ascii_only))
    assert (result.value, result.changes, result.warnings) == (value, (), ())


@given(st.text("{}[]\"',:\\ \n1a.-/*`", max_size=30))
def test_any_text_gives_a_valid_value_or_a_refusal(text):
    schema = {"type": "array", "items": {"type": ["integer", "object"]}}
    try:
        value = repair(text, schema).value
    except RepairError as error:
        assert error.exit_code == 1
    else:
        assert Validator(schema).problems(value) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{'a': 'it's fine', 'b': True, 'c': None}", '{"a": "it\'s fine", "b": true, "c": null}'),
        ("{“a”: “b”}", '{"a": "b"}'),
        ("{a: 1, first name: Ada Lovelace}", '{"a": 1, "first name": "Ada Lovelace"}'),
        ('{"a": [1, 2,],}', '{"a": [1, 2]}'),
        ('{"a": 1 "b": "x" "c": 2\n"d": ["y" "z"]}', '{"a": 1, "b": "x", "c": 2, "d": ["y", "z"]}'),
        ("{a: 1 b: 2}", '{"a": 1, "b": 2}'),
        ('{"a": 1, // one\n /* two */ "b": 2 # three\n}', '{"a": 1, "b": 2}'),
        (
            '{"u": "http://x.org/#a", v: http://y.org}',
            '{"u": "http://x.org/#a", "v": "http://y.org"}',
        ),
        ('{"a": "say "hi", then go"}', r'{"a": "say \"hi\", then go"}'),
        ('{"a": "a 5" nail", "b": 1}', r'{"a": "a 5\" nail", "b": 1}'),
        ('{"a": "two\nlines"}', r'{"a": "two\nlines"}'),
        (r'{"a": "\d+ it\'s \x41"}', r"""{"a": "\\d+ it's A"}"""),
        ('{"a": +.5, "b": 1.50, "c": 007}', '{"a": 0.5, "b": 1.50, "c": "007"}'),
        ('{"a"：1，"b": 2}', '{"a": 1, "b": 2}'),
        ('{"a": 1, "a": 1}', '{"a": 1}'),
    ],
)
def test_syntax_is_fixed_and_the_fix_is_reported(text, expected):
    result = repair(text)
    assert dumps(result.value) == expected
    assert result.changes and not result.warnings


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"a": , "b": 1}', "column 7: a value is missing"),
        ('{"a", "b": 1}', '"a" has no value'),
        ('"a": 1, "b": {"c": 2}}', "a { is missing"),
        ('{"a": "x" + "y"}', "where this string ends"),
        ('{"a": 1; "b": 2}', "1; is not a value"),
        ("[true false]", "where one item ends"),
        ("[1,,2]", "a value is missing"),
        ('{"a": NaN}', "NaN is not a value"),
        ("[1, 2, ...]", "is not a value"),
        ('{"a": 1,\n "a": 2}', 'Line 2, column 2: the key "a" has two values'),
        ('{"a": "x, "b": "y"}', "where this string ends"),
        ('["a, "b"]', "where this string ends"),
        (r'{"a": "use \alpha\nand go"}', "may or may not be an escape"),
        (r'{"a": "\ud83d"}', "surrogate"),
        ("[1 234, 5]", "where one item ends"),
        ("[$1,200]", "where one item ends"),
        ('[1, 2], "c": 2}', "no telling what ] closes"),
        ('{"a": {"b": 1], 2}', "no telling what ] closes"),
        ('<think>So {"a": 1}, or', "only reasoning"),
        ('{"outer": ?[, "inner": {"a": 1}}', "Line 1"),
        ('Either {"a": 1}\nor {"a": 2}', "different values that fit, on lines 1 and 2"),
        ('Draft:\n```json\n{"a": 1}\n```\nFinal: {"a": 2}', "different values that fit"),
        ("I could not find that [1].", "no JSON"),
        pytest.param("[" * 5000, "nested more than", id="deep"),
    ],
)
def test_a_guess_is_refused(text, reason):
    with pytest.raises(RepairError) as refusal:
        repair(text)
    assert reason in refusal.value.message


@pytest.mark.parametrize(
    "text",
    [
        'Sure [1], {name} is here: {"a": 1}. See [the docs](x).',
        'Like {"a": 0}:\n```json\n{"a": 1}\n```\nDone.',
        '```python\nx = {"a": 0}\n```\n```json\n{"a": 1}\n```',
        '```json {"a": 1}```',
        '{"a": 1}\n```\nbye',
        '<think>Perhaps {"a": 0}?</think>{"a": 1}',
        '{"a": 1}\nAgain: {"a": 1}',
    ],
)
def test_the_json_is_found_among_prose_and_fences(text):
    assert mended(text) == '{"a": 1}'


def test_a_fence_inside_a_string_is_text():
    assert repair('{"a": "see\n```json\n[1]\n```\nthere"}').value == {
        "a": "see\n```json\n[1]\n```\nthere"
    }


def test_the_schema_chooses_between_values_and_a_longer_loser_is_mentioned():
    result = repair('For {"type": "object"} I give {"x": 1}', field({"type": "integer"}))
    assert result.value == {"x": 1}
    assert "left out" in result.warnings[0]


def test_objects_in_a_row_become_a_list_where_one_is_wanted():
    assert mended('{"a": 1}\n{"a": 2}', {"type": "array"}) == '[{"a": 1}, {"a": 2}]'


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ('{"a": [1, 2], ', '{"a": [1, 2]}', "more may have followed"),
        ('{"a": "born in', '{"a": "born in"}', "/a, which may be incomplete"),
        ('{"a": 1, "b": 12\n', '{"a": 1, "b": 12}', "cut off"),
        ('{"a": 1, "b": 12', '{"a": 1, "b": 12}', "/b, which may be incomplete"),
        ('{"a": 1, "b": tr', '{"a": 1}', "/b, which is left out"),
        ('{"a": 1, "b": 2.', '{"a": 1}', "/b, which is left out"),
        ('{"a": 1, "b":', '{"a": 1}', "/b, which is left out"),
        ('{"a": 1, "lon', '{"a": 1}', "left out"),
        ('{"a": "x\\u00', '{"a": "x"}', "incomplete"),
        ('```json\n[{"a": 1}, {', '[{"a": 1}]', "cut off"),
    ],
)
def test_a_cut_off_text_is_closed_with_a_warning(text, expected, warning):
    result = repair(text)
    assert dumps(result.value) == expected
    assert warning in result.warnings[0]


@given(st.data())
def test_no_prefix_of_a_value_passes_without_a_warning(data):
    whole = '{"a": [1.5, true, {"b": "x\\ny"}], "c": {"d": [], "e": null}, "f": -20}'
    try:
        assert repair(whole[: data.draw(st.integers(1, len(whole) - 1))]).warnings
    except RepairError as error:
        assert "ends before" in error.message or "no JSON" in error.message


NUMBER, INTEGER, STRINGS = {"type": "number"}, {"type": "integer"}, {"items": {"type": "string"}}
DATE = {"type": "string", "format": "date"}


@pytest.mark.parametrize(
    ("written", "schema", "expected"),
    [
        ('"35,6"', NUMBER, "35.6"),
        ("35,6", NUMBER, "35.6"),
        ("1,234.50", NUMBER, "1234.50"),
        ('"$1,200"', NUMBER, "1200"),
        ('"-$1,200"', NUMBER, "-1200"),
        ('"1.200 €"', NUMBER, "1200"),
        ('"1 234,50 EUR"', NUMBER, "1234.50"),
        ('"1,000"', INTEGER, "1000"),
        ('"1.234"', INTEGER, "1234"),
        ('"Yes"', {"type": "boolean"}, "true"),
        ("0", {"type": "boolean"}, "false"),
        ('"In Progress"', {"enum": ["in_progress", "done"]}, '"in_progress"'),
        ('"ПРОДАЖА"', {"enum": ["продажа", "аренда"]}, '"продажа"'),
        ('"2"', {"enum": [1, 2]}, "2"),
        ('"N/A"', {"type": ["number", "null"]}, "null"),
        ("12.50", {"type": "string"}, '"12.50"'),
        ('"3 April 2026"', DATE, '"2026-04-03"'),
        ('"red"', {"type": "array", **STRINGS}, '["red"]'),
        ('"7"', {"type": "array", "items": INTEGER}, "[7]"),
        ('["7"]', INTEGER, "7"),
        ('"[\\"a\\"]"', {"type": "array", **STRINGS}, '["a"]'),
        ('"5"', {"anyOf": [INTEGER, {"type": "null"}]}, "5"),
    ],
)
def test_values_are_coerced_toward_the_schema(written, schema, expected):
    result = repair(f'{{"x": {written}}}', field(schema))
    assert dumps(result.value["x"]) == expected
    assert any(change.startswith("/x") for change in result.changes)


@pytest.mark.parametrize(
    ("written", "schema", "reason"),
    [
        ('"1,234"', NUMBER, "may be 1234 or 1.234"),
        ('"$3.499"', NUMBER, "ambiguous"),
        ('"1.000"', INTEGER, "ambiguous"),
        ('"03/04/2026"', DATE, 'may be "2026-04-03" or "2026-03-04"'),
        ('"mb"', {"enum": ["MB", "Mb"]}, "ambiguous"),
        ('"red, green"', {"type": "array"}, "one item or several"),
        ('"5k"', NUMBER, "must be a number"),
        ('"50%"', NUMBER, "must be a number"),
        ('"10-20"', NUMBER, "must be a number"),
        ('"2.5"', INTEGER, "must be an integer"),
        ('"maybe"', {"type": "boolean"}, "must be a boolean"),
        ('"opne"', {"enum": ["open"]}, "must be one of"),
        ("null", {"type": "array"}, "must be a list"),
        ("11", {"maximum": 10}, "at most 10"),
        ('"abcd"', {"maxLength": 3}, "at most 3 characters"),
    ],
)
def test_a_coercion_that_would_guess_is_refused(written, schema, reason):
    with pytest.raises(RepairError) as refusal:
        repair(f'{{"x": {written}}}', field(schema))
    assert reason in refusal.value.message


def test_a_locale_settles_what_is_ambiguous():
    assert mended('["1.234"]', {"items": NUMBER}, locale="de") == "[1234]"
    assert mended('["03/04/2026"]', {"items": DATE}, locale="en_US") == '["2026-03-04"]'


def test_a_missing_value_is_not_invented_even_with_a_default_or_a_null():
    with pytest.raises(RepairError, match='must have the key "x"'):
        repair("{}", field({"type": ["string", "null"], "default": "none"}))


def test_keys_are_respelled_unwrapped_and_dropped():
    schema = {
        "properties": {"first_name": {"type": "string"}, "age": INTEGER},
        "required": ["first_name"],
        "additionalProperties": False,
    }
    assert mended('{"FirstName": "Ada", "age": null, "why": 1}', schema) == '{"first_name": "Ada"}'
    assert mended('{"result": {"first_name": "Ada"}}', schema) == '{"first_name": "Ada"}'


def test_a_key_that_is_dropped_is_warned_of():
    result = repair('{"a": 1, "b": 2}', {"properties": {"a": {}}, "additionalProperties": False})
    assert result.warnings == ('The value: left out "b", which the schema forbids.',)


def test_an_object_is_never_emptied_to_fit():
    with pytest.raises(RepairError, match='must not have the key "b"'):
        repair('{"b": 1}', {"properties": {"a": {}}, "additionalProperties": False})


def test_the_tagged_branch_of_a_union_guides_the_coercion():
    def branch(tag, size):
        return {"properties": {"size": size, "kind": {"const": tag}}}

    schema = {
        "$defs": {"shirt": branch("shirt", {"type": "string"}), "shoe": branch("shoe", INTEGER)},
        "items": {"oneOf": [{"$ref": "#/$defs/shirt"}, {"$ref": "#/$defs/shoe"}]},
    }
    sizes = [("42", "shirt"), ("42", "Shoe"), (8, "shirt")]
    text = json.dumps([{"size": size, "kind": kind} for size, kind in sizes])
    assert [each["size"] for each in repair(text, schema).value] == ["42", 42, "8"]


def test_a_lone_word_is_a_value_and_a_sentence_is_not():
    assert repair("Yes\n", {"type": "boolean"}).value is True
    with pytest.raises(RepairError, match="no JSON"):
        repair("I am sorry.", {"type": "string"})


@pytest.mark.parametrize(
    "meant",
    [
        r"\frac{1}{2} \times \beta",
        r"\theta = 2\pi \rho",
        r"$x \neq 0 \to \nu$",
        r"\text{speed}",
        r"\begin{cases} \alpha \right)",
        r"C:\Users\ines\notes.txt",
        r"D:\reports\final.pdf",
        r"C:\temp",
        r"C:\Program Files\tools\x64\run.exe",
        "C:\\temp\\new\\",
        r"saved to E:\backup\new today",
        r"\\nas\team\report.docx",
        r"\\nas\reports",
        r"docs\new\Index.md",
        r"src\tests\run.py",
        r"\bcat\b",
        r"^\d+\t\w+\b",
    ],
)
def test_backslashes_that_were_not_escaped_are_kept(meant):
    result = repair(f'{{"a": "{meant}", "b": 1}}')
    assert result.value == {"a": meant, "b": 1}
    assert result.changes or result.warnings


@pytest.mark.parametrize(
    "meant",
    ["Plan A:\nyes", "Q:\nwhat\nnow", "one\ntwo\tthree\ne.g.", "C:\\new\ntext", "end\fPage"],
)
def test_real_escapes_stay_escapes(meant):
    result = repair(json.dumps({"a": meant}))
    assert (result.value, result.warnings) == ({"a": meant}, ())


def test_a_line_break_beside_bare_backslashes_stays_one():
    assert repair(r'["See C:\Users\new.txt\nThen \alpha"]').value == [
        "See C:\\Users\\new.txt\nThen \\alpha"
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": {"b": 1}}, "c": 2}', '{"a": {"b": 1}, "c": 2}'),
        ('{"a": {"b": 1}}}\n,"c": 2}', '{"a": {"b": 1}, "c": 2}'),
        ('{"a": {"b": 1}}\n "c": 2}', '{"a": {"b": 1}, "c": 2}'),
        ("{a: {b: 1}}, c: 2}", '{"a": {"b": 1}, "c": 2}'),
        ('{"a": 1}, "c": 2', '{"a": 1, "c": 2}'),
        ('{"a": {"b": {"x": 1}}}, "c": 2}}', '{"a": {"b": {"x": 1}, "c": 2}}'),
        ('{"a": [1, 2]], "c": 2}', '{"a": [1, 2], "c": 2}'),
        ('{"a": [1, 2}, "c": 2}', '{"a": [1, 2], "c": 2}'),
        ('{"a": [1, 2, "c": 2}', '{"a": [1, 2], "c": 2}'),
        ('{"a": [{"b": 1}]}], "c": 2}', '{"a": [{"b": 1}], "c": 2}'),
        ('{"a": [{"b": 1}], {"b": 2}]}', '{"a": [{"b": 1}, {"b": 2}]}'),
        ('{"a": [1, 2}', '{"a": [1, 2]}'),
        ('[{"a": 1}}, {"a": 2}]', '[{"a": 1}, {"a": 2}]'),
        ('[{"a": 1], {"a": 2}]', '[{"a": 1}, {"a": 2}]'),
        ('[{"a": 1, {"a": 2}]', '[{"a": 1}, {"a": 2}]'),
        ('[{"a": 1}], {"a": 2}]', '[{"a": 1}, {"a": 2}]'),
        ("[1, 2]], 3]", "[1, 2, 3]"),
    ],
)
def test_a_wrong_bracket_loses_nothing_and_is_warned_of(text, expected):
    result = repair(text)
    assert dumps(result.value) == expected
    assert "check the nesting" in result.warnings[0]


def test_one_stray_bracket_never_loses_a_value_in_silence():
    whole = '{"a": [11, {"b": 22}, [33]], "c": {"d": [44], "e": 55}, "f": 66}'
    for at, stray in itertools.product(range(1, len(whole)), "]}"):
        try:
            result = repair(whole[:at] + stray + whole[at:])
        except RepairError:
            continue
        kept = dumps(result.value).replace("]", "").replace("}", "")
        assert result.warnings or kept == whole.replace("]", "").replace("}", ""), (at, stray)


def test_keys_outside_the_value_are_warned_of():
    result = repair('{"a": 1}\nand also "total": 9')
    assert result.warnings == ('The key "total" on line 2 is outside that JSON, and is left out.',)


@pytest.mark.parametrize(
    "text",
    [
        'Maybe\n```json\n{"a": 0}\n```\nNo.\n</think>\n{"a": 1}',
        'I had {"a": 0}.</think>{"a": 1}',
        'Well. <thinking>{"a": 0}</thinking> <THINK>{"a": 2}</THINK> {"a": 1}',
        '[THINK]{"a": 0, "b": [/THINK]{"a": 1}',
        '<|channel|>analysis<|message|>{"a": 0}<|end|><|channel|>final<|message|>{"a": 1}',
        '<|channel>thought\n{"a": 0}<channel|>{"a": 1}',
        'analysisPerhaps {"a": 0}.assistantfinal{"a": 1}',
        '<|START_THINKING|>{"a": 0}<|END_THINKING|>{"a": 1}',
        'Thinking...\n{"a": 0}\n...done thinking.\n\n{"a": 1}',
        '{"a": 1}\n<reflection>Not {"a": 0}.</reflection>',
    ],
)
def test_a_draft_inside_reasoning_is_left_out(text):
    result = repair(text)
    assert (result.value, result.warnings) == ({"a": 1}, ())
    assert result.changes[0] == "Left out the reasoning."


def test_a_reasoning_tag_inside_a_string_is_text():
    assert repair('{"a": "it ends with </think>"}').value == {"a": "it ends with </think>"}


OPTIONAL = {"type": "object", "properties": {"name": {"type": "string"}, "total": NUMBER}}


@pytest.mark.parametrize(
    "text",
    [
        '{"Order": ANSWER}',
        '{"data": {"order": ANSWER}}',
        '{"status": "ok", "result": ANSWER}',
        '{"orders": [ANSWER]}',
        '{"type": "object", "properties": ANSWER}',
        '{"name": "extract", "arguments": ANSWER}',
        r'{"arguments": "{\"name\": \"Ada\", \"total\": 9}"}',
        '{"Order": {"Name": "Ada", "TOTAL": 9}}',
    ],
)
def test_a_wrapped_answer_is_unwrapped_even_where_it_is_valid(text):
    result = repair(text.replace("ANSWER", '{"name": "Ada", "total": 9}'), OPTIONAL)
    assert result.value == {"name": "Ada", "total": 9}
    assert "took what is inside" in (result.warnings or result.changes)[0]
    assert bool(result.warnings) == any(key in text for key in ("status", "type", "extract"))


def test_the_items_of_a_list_are_unwrapped_too():
    assert mended('[{"order": {"total": 9}}]', {"items": OPTIONAL}) == '[{"total": 9}]'


@pytest.mark.parametrize("text", ['{"sum": 9}', '{"a": {"total": 1}, "b": {"total": 2}}'])
def test_a_value_with_none_of_the_keys_is_warned_of(text):
    assert "none of the keys" in repair(text, OPTIONAL).warnings[0]


@pytest.mark.parametrize(
    "written",
    [
        "-EUR 40.50",
        "EUR -40.50",
        "(EUR 40.50)",
        "$(40.50)",
        "(40.50 €)",
        "40,50 €-",
        "− US$40.50",
        "\u200e-40.50\xa0€",
        "‐40.50 eur",
    ],
)
def test_a_sign_counts_wherever_it_stands_in_an_amount(written):
    assert mended(f'["{written}"]', {"items": NUMBER}) == "[-40.50]"


@pytest.mark.parametrize("written", ["-(40.50)", "40-", "(40.50", "--4", "40.50 CR", "4 5"])
def test_an_amount_with_a_doubtful_sign_is_refused(written):
    with pytest.raises(RepairError, match="must be a number"):
        repair(f'["{written}"]', {"items": NUMBER})


def test_a_dash_for_no_cents_is_no_minus():
    assert mended('["40,- €", "Fr. 7.–", "+$3"]', {"items": NUMBER}) == "[40, 7, 3]"


@pytest.mark.parametrize(
    "written",
    [
        "the 21st of May 2026",
        "Thursday, May 21, 2026",
        "Thurs. 21 May 2026",
        "Thursday - the 21st of May in 2026",
        "Thu, 21 May 2026 00:00:00 GMT",
        "on the twenty-first day of May, two thousand and twenty-six",
        "May twenty-first, twenty twenty-six",
        "Donnerstag, den 21. Mai 2026",
        "le jeudi 21 mai 2026",
        "quinta-feira, 21 de maio de 2026",
        "21 мая 2026 года",
        "2026年5月21日(木)",
        "2026-05-21T00:00:00",
    ],
)
def test_a_date_in_words_is_read(written):
    assert mended(f'["{written}"]', {"items": DATE}) == '["2026-05-21"]'


def test_a_weekday_settles_a_date_or_refutes_it():
    assert mended('["Friday 03/04/2026"]', {"items": DATE}) == '["2026-04-03"]'
    for written in ("Monday, 21 May 2026", "before 21 May 2026", "21 May 2026 14:30"):
        with pytest.raises(RepairError, match="does not fit"):
            repair(f'["{written}"]', {"items": DATE})


def test_a_key_that_is_wrapped_beside_others_is_warned_of():
    [warning] = repair('{"order": {"name": "Ada"}, "total": 9}', OPTIONAL).warnings
    assert warning.startswith('"name" stands inside "order"')


def test_latex_is_kept_where_only_some_of_it_was_escaped():
    assert repair(r'["\\alpha \times \frac12"]').value == [r"\alpha \times \frac12"]
