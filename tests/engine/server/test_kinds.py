"""Which constraint each kind of server is sent, and which options it can take."""

import pytest

from structgen import Constraint, Task
from structgen.engine.protocol import Sampling
from structgen.errors import UsageError
from tests.support.mock_server import GREETING, Text, error, last_words

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}
MIRA = '{"name": "Mira", "age": 31}'
TEXT = "Mira turned 31 in May."


def person(**options):
    return Task(Constraint.from_schema(PERSON), **options)


@pytest.mark.parametrize("kind", ["vllm", "vllm-guided", "openai", "prompt"])
def test_the_canary_finds_what_a_server_obeys(serve, connect, kind):
    server = serve(kind, MIRA)
    record = connect(server).run(person(), TEXT)
    assert record.value == {"name": "Mira", "age": 31}
    assert record.model == f"served at {server.url} ({kind})"


def test_a_named_kind_needs_no_canary(serve, connect):
    server = serve("vllm", MIRA)
    assert connect(server, kind="prompt").run(person(), TEXT).model.endswith("(prompt)")
    assert GREETING not in map(last_words, server.completions)
    assert "structured_outputs" not in server.asked[0]


def test_an_unknown_kind_is_told_the_known_ones(serve, connect):
    with pytest.raises(UsageError, match="llama-server, vllm, vllm-guided, openai, prompt"):
        connect(serve("vllm"), kind="ollama")


@pytest.mark.parametrize("kind", ["vllm", "vllm-guided", "openai"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: Constraint.from_choices(['say "no"', "yes"]),
        lambda: Constraint.from_regex("[A-C]{2}-[0-9]|none"),
        lambda: Constraint.from_schema({"type": "array", "items": {"enum": [1.5]}, "minItems": 1}),
        lambda: Constraint.from_schema(
            {"$ref": "#/$defs/size", "$defs": {"size": {"enum": ["S", "M"]}}}
        ),
    ],
    ids=["choices", "regex", "list", "reference"],
)
def test_every_constraint_reaches_a_server_that_can_hold_it(serve, connect, kind, make):
    record = connect(serve(kind), kind=kind).run(Task(make()), TEXT)
    assert (record.error, record.notes, record.usage.attempts) == (None, (), 1)


def test_vllm_is_sent_the_grammar_of_a_verbatim_field(serve, connect):
    record = connect(serve("vllm")).run(person(verbatim=True), TEXT)
    assert record.value["name"] in TEXT
    assert record.value["age"] == 31


def test_a_verbatim_field_is_checked_whatever_the_server_promised(serve, connect):
    server = serve("prompt", '{"name": "Nora", "age": 31}')
    assert connect(server, kind="vllm").run(person(verbatim=True), TEXT).error.kind == "invalid"


def test_a_strict_schema_has_no_undeclared_keys(serve, connect):
    server = serve("openai", MIRA)
    connect(server).run(person(), TEXT)
    sent = server.asked[-1]["response_format"]["json_schema"]
    assert sent["strict"]
    assert sent["schema"] == {**PERSON, "additionalProperties": False}


def test_a_refused_schema_is_sent_more_weakly_from_then_on_with_a_note(serve, connect):
    def no_strictness(body):
        if body.get("response_format", {}).get("json_schema", {}).get("strict"):
            return error(400, "Invalid schema for response_format 'answer'.")
        return None

    server = serve("prompt", MIRA, gate=no_strictness)
    records = list(connect(server, kind="openai", parallel=1).run_many(person(), [TEXT] * 2))
    strictness = [body["response_format"]["json_schema"]["strict"] for body in server.asked]
    assert strictness == [True, False, False]
    assert all("refused a strict schema" in record.notes[0].message for record in records)


def test_fields_that_a_server_refuses_are_given_up_once(serve, connect):
    def reasoning_model(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if "temperature" in body:
            return error(400, "Unsupported value: 'temperature' does not support 0.")
        return error(403, "You may not request logprobs.") if "logprobs" in body else None

    server = serve("openai", MIRA, gate=reasoning_model)
    model = connect(server)
    assert model.run(person(), TEXT).model.endswith("(openai)")
    assert [body["max_completion_tokens"] for body in server.asked] == [2048]
    with pytest.raises(UsageError, match="'temperature' does not support"):
        model.run(person(sampling=Sampling(temperature=0.5)), TEXT)


def test_our_own_retry_does_without_a_temperature_that_the_model_refuses(serve, connect):
    def only_one(body):
        if body.get("temperature", 1) != 1:
            return error(
                400, "Unsupported value: 'temperature'. Only the default (1) is supported."
            )
        return None

    server = serve("openai", '{"name": "Mira"}', '{"name": "Mira"}', MIRA, gate=only_one)
    assert connect(server).run(person(), TEXT).value == {"name": "Mira", "age": 31}
    assert len(server.asked) == 3


def test_an_answer_that_lm_studio_calls_reasoning_is_the_answer(serve, connect):
    def as_reasoning(body):
        if "response_format" in body:
            is_probe = last_words(body) == GREETING
            return Text("", reasoning='{"word": "quillwort"}' if is_probe else MIRA)
        return None

    record = connect(serve("prompt", gate=as_reasoning)).run(person(), TEXT)
    assert (record.value, record.usage.attempts) == ({"name": "Mira", "age": 31}, 1)
    assert record.model.endswith("(openai)")


def test_real_reasoning_is_never_taken_for_the_answer(serve, connect):
    server = serve("prompt", Text("", reasoning="Let me see"))
    task = Task(Constraint.from_regex("[A-Za-z ]+"))
    assert connect(server, kind="openai").run(task, TEXT).error.kind == "invalid"


def test_no_probe_lets_the_model_think(serve, connect):
    server = serve("prompt")
    connect(server)
    assert [body.get("reasoning_effort") for body in server.completions] == ["none"] * 4


@pytest.mark.parametrize("program", ["Ollama", "LM Studio"])
def test_a_server_that_is_recognised_is_not_probed_for_grammars(serve, connect, program):
    server = serve("openai", program=program, window=4096)
    connect(server)
    assert all("response_format" in body for body in server.completions)


def test_ollamas_own_words_for_a_refused_field_are_understood(serve, connect):
    def older(body):
        return error(400, "invalid reasoning value: 'none'") if "reasoning_effort" in body else None

    assert connect(serve("prompt", MIRA, gate=older)).run(person(), TEXT).error is None


def test_thinking_is_off_unless_it_is_asked_for(serve, connect):
    server = serve("prompt", MIRA, Text("", reasoning="She is 31."), MIRA)
    model = connect(server, kind="prompt")
    model.run(person(), TEXT)
    assert model.run(person(think=50), TEXT).reasoning == "She is 31."
    switches = [
        (body["chat_template_kwargs"]["enable_thinking"], body.get("reasoning_effort"))
        for body in server.asked
    ]
    assert switches == [(False, "none"), (True, None), (False, "none")]


def test_a_bias_is_sent_by_token_id_within_the_limits_of_the_api(serve, connect):
    server = serve("vllm", "ok")
    sampling = Sampling(logit_bias={"abc": 2.0, "<[77]>": float("-inf")})
    connect(server).run(Task(sampling=sampling), TEXT)
    assert server.asked[0]["logit_bias"] == {"3": 2.0, "77": -100.0}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"sampling": Sampling(beams=2)}, "`beams`"),
        ({"sampling": Sampling(top_k=5)}, "`top_k`"),
        ({"sampling": Sampling(min_p=0.1)}, "`min_p`"),
        ({"sampling": Sampling(logit_bias={"yes": 1})}, "token's id"),
        ({"raw": True}, "`raw`"),
        ({"rank": True}, "`rank`"),
        ({"calibrate": True}, "`calibrate`"),
    ],
)
def test_an_option_that_cannot_work_there_is_an_error(serve, connect, options, named):
    server = serve("openai")
    with pytest.raises(UsageError, match=named):
        connect(server, kind="openai").run(Task(Constraint.from_choices("a"), **options), TEXT)
    assert not server.asked


def test_verbatim_needs_a_server_that_takes_grammars(serve, connect):
    with pytest.raises(UsageError, match="verbatim"):
        connect(serve("openai")).run(person(verbatim=True), TEXT)


def test_a_raw_prompt_goes_to_the_plain_endpoint(serve, connect):
    server = serve("vllm", "Paris")
    record = connect(server).run(Task(prompt="<|user|>The capital is", raw=True))
    assert (record.value, server.asked[0]["prompt"]) == ("Paris", "<|user|>The capital is")
    assert record.confidence > 0.9


def test_one_of_several_models_must_be_named(serve, connect):
    server = serve("vllm", "ok", models=("big", "little"))
    with pytest.raises(UsageError, match="big, little"):
        connect(server)
    connect(server, "little").run(Task(), TEXT)
    assert server.asked[0]["model"] == "little"
