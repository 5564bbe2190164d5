import pytest

from structgen.engine.protocol import Message
from structgen.engine.template import ChatTemplate
from structgen.errors import ModelError
from tests.support.hybrid import CHATML
from tests.support.templates import SHAPES

HELLO = [Message("user", "hello")]
THINKS_UNLESS_TOLD = CHATML + (
    "{% if enable_thinking is false %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
)
ALWAYS_THINKS = CHATML + "{# </think> #}{{ '<think>\\n' }}"


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_an_answer_and_its_reasoning_start_where_the_template_has_them(shape):
    template = ChatTemplate(shape.source, {})
    assert template.render(HELLO) == f"<user>hello</user>{shape.answering}"
    assert template.can_think
    assert template.render(HELLO, "") == f"<user>hello</user>{shape.thinking}"
    assert template.render(HELLO, "So.") == f"<user>hello</user>{shape.thinking}So.{shape.closing}"
    assert template.thought_end == shape.end_tag


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_an_example_can_be_shown_under_any_template(shape):
    turns = [Message("user", "2+2"), Message("assistant", "four"), *HELLO]
    text = ChatTemplate(shape.source, {}).render(turns)
    assert "four" in text
    assert text.endswith(f"hello</user>{shape.answering}")


def test_a_template_with_no_thinking_block_is_left_as_it_is():
    template = ChatTemplate(CHATML, {})
    assert not template.can_think
    assert template.render(HELLO) == "<|im_start|>user\nhello<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize(
    "on_system", ["{{ raise_exception('no system role') }}", ""], ids=["refuses", "drops"]
)
def test_a_system_message_joins_the_first_turn_where_it_has_no_role(on_system):
    source = (
        "{% for m in messages %}{% if m.role == 'system' %}" + on_system + "{% else %}"
        "[{{ m.content }}]{% endif %}{% endfor %}"
    )
    rendered = ChatTemplate(source, {}).render([Message("system", "Be brief."), *HELLO])
    assert rendered == "[Be brief.\n\nhello]["


@pytest.mark.parametrize("source", [THINKS_UNLESS_TOLD, ALWAYS_THINKS])
def test_thinking_is_off_until_it_is_asked_for(source):
    template = ChatTemplate(source, {})
    assert template.can_think
    assert template.render(HELLO).endswith("assistant\n<think>\n\n</think>\n\n")
    assert template.render(HELLO, "").endswith("assistant\n<think>\n")
    assert template.render(HELLO, "So, 4.").endswith("assistant\n<think>\nSo, 4.\n</think>\n\n")


def test_a_template_that_wants_parts_is_given_them():
    source = "{% for m in messages %}{% for p in m.content %}{{ p.text }}{% endfor %}{% endfor %}"
    assert ChatTemplate(source, {}).render(HELLO) == "hello"


def test_a_model_with_no_template_gets_plain_headings():
    assert ChatTemplate(None, {}).render(HELLO) == "User: hello\n\nAssistant:\n"


@pytest.mark.parametrize("source", ["{% broken", "{{ ''.__class__.__mro__[1].__subclasses__() }}"])
def test_a_broken_or_prying_template_is_an_error_that_names_raw(source):
    with pytest.raises(ModelError, match="`raw`"):
        ChatTemplate(source, {}).render(HELLO)
