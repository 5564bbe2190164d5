import json
from pathlib import Path

import pytest

from structgen import Constraint, Model, Task
from structgen.errors import InputError
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.prompt.conversations import read_conversation

EXAMPLES = Path(__file__).parents[3] / "examples/tools"
SHOP = Constraint.from_tools(json.loads((EXAMPLES / "shop.json").read_text()))
CONVERSATION = json.loads((EXAMPLES / "conversation.json").read_text())
HELLO = {"role": "user", "content": "Hello"}


def turns(messages, prompt="", constraint=SHOP):
    asked = PromptBuilder(Task(constraint, prompt, messages=messages)).asking(None)
    return [(message.role, message.content) for message in asked.messages]


def test_calls_are_shown_as_the_model_writes_them_and_results_by_their_tool():
    assert turns(CONVERSATION)[1:] == [
        ("user", "Where is order B-2041?"),
        ("assistant", '{"calls": [{"name": "order_status", "arguments": {"order": "B-2041"}}]}'),
        ("user", "Result of order_status: In Leeds, due on Friday."),
    ]


def test_any_order_of_roles_becomes_one_that_every_template_takes():
    roles = ["developer", "assistant", "user", "system", "user", "assistant"]
    messages = [{"role": role, "content": [{"type": "text", "text": role}]} for role in roles]
    arranged = turns(messages, "And now?", constraint=None)
    assert [role for role, _ in arranged] == ["system", *["user", "assistant"] * 2, "user"]
    assert arranged[3:] == [
        ("user", "user\n\nsystem\n\nuser"),
        ("assistant", "assistant"),
        ("user", "And now?"),
    ]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("request.json", json.dumps({"model": "any", "messages": CONVERSATION}).encode("utf-16")),
        ("lines.jsonl", "\r\n\r\n".join(map(json.dumps, CONVERSATION)).encode("utf-8-sig")),
        ("list.yaml", "".join(f"- {json.dumps(each)}\n" for each in CONVERSATION).encode()),
    ],
)
def test_each_saved_form_is_the_same_conversation(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data)
    assert read_conversation(path, SHOP) == read_conversation(EXAMPLES / "conversation.json", SHOP)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ({"content": "a"}, "it has no role"),
        ({"role": "robot", "content": "a"}, 'its role is "robot"'),
        ({"role": "tool", "tool_call_id": "x", "content": "a"}, "the id of no earlier call"),
        ({"role": "user", "content": [{"type": "image_url"}]}, "only text can be read"),
        (
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{"}}]},
            "the arguments of call 1 are not JSON",
        ),
    ],
)
def test_a_bad_message_is_named(message, said):
    with pytest.raises(InputError, match=f"Message 2 cannot be used: .*{said}"):
        Task(SHOP, messages=[HELLO, message])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no messages"),
        ('[{"role": "user", "content": "a"},]', "no comma after the last item"),
        (f"{json.dumps(HELLO)}\n\n{{role}}", "line 3, column 2"),
    ],
)
def test_a_file_that_cannot_be_read_says_where(tmp_path, text, said):
    (path := tmp_path / "chat.json").write_text(text)
    with pytest.raises(InputError, match=said):
        read_conversation(path, SHOP)


def test_an_answer_can_be_sent_back_with_its_result(hybrid):
    flag = {"properties": {"on": {"type": "boolean"}}, "required": ["on"]}
    lamp = Constraint.from_tools([{"name": "lamp", "parameters": flag}], choice="lamp")
    messages, ids = [HELLO], set()
    with Model.load(hybrid, threads=1) as model:
        for _ in range(3):
            message = model.run(Task(lamp, messages=messages)).value
            (call,) = message["tool_calls"]
            assert json.loads(call["function"]["arguments"]) in ({"on": True}, {"on": False})
            ids.add(call["id"])
            messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": "done"}]
    assert len(ids) == 3
