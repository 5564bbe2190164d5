"""What becomes of the text that a server sends."""

import pytest

from structgen import Constraint, Task
from structgen.engine.protocol import Sampling
from tests.engine.server.test_kinds import MIRA, TEXT, person
from tests.support.mock_server import Raw, Text, error, last_words

OVERFLOW = "This model's maximum context length is 100 tokens. 'max_tokens' is too large."


@pytest.fixture
def answer(serve, connect):
    def answer(task, *script, **habits):
        return connect(serve("prompt", *script, **habits), kind="prompt").run(task, TEXT)

    return answer


def test_sloppy_json_is_repaired_with_a_note(answer):
    record = answer(person(), "Sure, here:\n```json\n{'name': 'Mira', 'age': '31',}\n```")
    assert record.value == {"name": "Mira", "age": 31}
    assert [note.kind for note in record.notes] == ["repaired"]


@pytest.mark.parametrize("said", ["yes\n", "Yes.", '**"YES"**', "<think>Is it?</think>\n\nyes"])
def test_a_choice_is_found_in_its_dressing(answer, said):
    assert answer(Task(Constraint.from_choices(["yes", "no"])), said).value == "yes"


def test_a_choice_is_not_guessed_from_a_sentence(answer):
    assert answer(Task(Constraint.from_choices(["yes", "no"])), "Not yes.").error.kind == "invalid"


def test_an_invalid_answer_is_shown_to_the_model_which_is_asked_again(serve, connect):
    server = serve("vllm", '{"name": "Mira"}', MIRA)
    record = connect(server).run(person(), TEXT)
    assert (record.value["age"], record.usage.attempts) == (31, 2)
    assert "age" in last_words(server.asked[1])


def test_an_answer_that_stays_invalid_is_rejected(answer):
    record = answer(person(), '{"name": "Mira"}')
    assert (record.error.kind, record.value, record.rejected) == ("invalid", None, {"name": "Mira"})


def test_prose_that_goes_round_in_circles_is_no_fault_of_ours(answer):
    assert answer(person(), 'Well, "a": ], {"\\x" } ' * 40).error.kind in ("invalid", "loop")


def test_a_loop_is_stopped(answer):
    assert answer(person(), '{"name": "' + "very " * 400).error.kind == "loop"


@pytest.mark.parametrize(("most", "advice"), [(7, "max_tokens"), (100, "context")])
def test_a_finish_for_length_is_a_cut_off_even_where_the_text_is_valid(answer, most, advice):
    record = answer(person(sampling=Sampling(max_tokens=most)), Text(MIRA, finish="length"))
    assert record.error.kind == "cut-off"
    assert advice in record.error.message


def test_a_prompt_that_leaves_less_room_than_max_tokens_is_still_answered(answer):
    record = answer(person(), MIRA, gate=lambda body: body["max_tokens"] and error(400, OVERFLOW))
    assert record.value["name"] == "Mira"


def test_a_prompt_that_overflows_is_too_long(answer):
    assert answer(person(), error(400, OVERFLOW)).error.kind == "too-long"


def test_ctx_size_keeps_a_long_prompt_from_a_server_that_would_cut_it(serve, connect):
    server = serve("prompt", MIRA)
    assert connect(server, ctx_size=200).run(person(), TEXT * 99).error.kind == "too-long"
    assert not server.asked


def test_a_document_is_split_to_the_context_that_the_server_lists(serve, connect):
    server = serve("vllm", MIRA, context=300)
    record = connect(server).run(person(split=True), f"{TEXT}\n\n" * 100)
    assert record.value == {"name": "Mira", "age": 31}
    assert len(server.asked) > 1
    assert all(len(last_words(body).split()) <= 200 for body in server.asked)


def test_log_probabilities_become_confidences(answer):
    fields = answer(person(), MIRA).fields
    assert fields["/age"].confidence < 0.2 < 0.9 < fields["/name"].confidence


def test_a_wrapped_answer_keeps_its_own_confidence(serve, connect):
    model = connect(serve("openai", '{"answer": "no"}', '{"answer": "42"}'))
    task = Task(Constraint.from_choices(["no", "42"]))
    assert model.run(task, TEXT).confidence > 0.9 > 0.2 > model.run(task, TEXT).confidence


def test_with_no_log_probabilities_there_is_no_confidence(answer):
    record = answer(person(), MIRA, logprobs=False)
    assert (record.confidence, record.fields["/name"].span) == (None, (0, 4))
    assert (record.usage.prompt_tokens, record.usage.output_tokens) == (23, 7)


def test_free_text_loses_a_stop_text_and_a_constrained_answer_keeps_it(answer):
    sampling = Sampling(stop=("END",))
    assert answer(Task(sampling=sampling), "one END two").value == "one "
    pattern = Constraint.from_regex("[a-z]+ END")
    assert answer(Task(pattern, sampling=sampling), "one END two").value == "one END"


def test_unicode_line_breaks_do_not_end_an_event(answer):
    assert answer(Task(), "a\u2028b\x85c").value == "a\u2028b\x85c"


def test_a_server_that_does_not_stream_is_understood(answer):
    whole = {"choices": [{"message": {"content": MIRA}, "finish_reason": "stop"}]}
    assert answer(person(), Raw(200, whole)).value["age"] == 31


@pytest.mark.parametrize(
    "reply",
    [
        Raw(200, "<html>Welcome</html>"),
        Raw(200, {"choices": "none"}),
        Raw(200, {"choices": []}),
        Raw(200, {"choices": [{"message": {"content": 7}}]}),
        Raw(200, {"error": {"message": "Upstream failed.", "code": 400}}),
        Text("", finish="content_filter"),
        Text("Half of an ans", finish=None),
    ],
)
def test_what_is_no_whole_completion_is_a_server_error(answer, reply):
    assert answer(Task(), reply).error.kind == "server"
