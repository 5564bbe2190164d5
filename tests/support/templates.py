"""Small chat templates, one for each way in which published ones frame an assistant's turn."""

from typing import NamedTuple


class Shape(NamedTuple):
    """A template, and what must follow the user's turn before an answer and around reasoning."""

    source: str
    answering: str
    thinking: str
    closing: str
    end_tag: str


def _source(turn, prompt):
    return (
        "{% for m in messages %}{% if m.role == 'assistant' %}<bot>" + turn + "{% else %}"
        "<user>{{ m.content }}</user>{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<bot>" + prompt + "{% endif %}"
    )


def _if_reasoning(text):
    return (
        "{% if m.reasoning_content %}"
        + text.replace("…", "{{ m.reasoning_content }}")
        + "{% endif %}"
    )


SHAPES = {
    "a header to complete (gpt-oss, Solar-Open)": Shape(
        _source(
            _if_reasoning("<channel>analysis<message>…<end><bot>")
            + "<channel>final<message>{{ m.content }}<return>",
            "",
        ),
        "<bot><channel>final<message>",
        "<bot><channel>analysis<message>",
        "<end><bot><channel>final<message>",
        "<end>",
    ),
    "a block that every turn has (Kimi-K3)": Shape(
        _source(
            "<open>think<sep>{{ m.reasoning_content }}<close>think<sep>{{ m.content }}<close>",
            "<open>think<sep>",
        ),
        "<bot><open>think<sep><close>think<sep>",
        "<bot><open>think<sep>",
        "<close>think<sep>",
        "<close>",
    ),
    "an open block that finished turns may lack (Cohere2MoE)": Shape(
        _source(
            _if_reasoning("<START_THINKING>…<END_THINKING>")
            + "<START_TEXT>{{ m.content }}<END_TEXT>",
            "<START_THINKING>",
        ),
        "<bot><START_THINKING><END_THINKING><START_TEXT>",
        "<bot><START_THINKING>",
        "<END_THINKING><START_TEXT>",
        "<END_THINKING>",
    ),
    "a block in plain words (Apriel)": Shape(
        _source(_if_reasoning("…[FINAL RESPONSE]") + "{{ m.content }}", "My reasoning:"),
        "<bot>My reasoning:[FINAL RESPONSE]",
        "<bot>My reasoning:",
        "[FINAL RESPONSE]",
        "[FINAL RESPONSE]",
    ),
    "an empty block while thinking is off (Gemma 4)": Shape(
        _source(
            "{{ m.content }}", "{% if not enable_thinking %}<|channel>thought <channel|>{% endif %}"
        ),
        "<bot><|channel>thought <channel|>",
        "<bot><|channel>thought ",
        "<channel|>",
        "<channel|>",
    ),
    "an empty block, and then a header (Command R7B)": Shape(
        _source(
            "<RESPONSE>{{ m.content }}", "{% if not enable_thinking %}<PLAN></PLAN>{% endif %}"
        ),
        "<bot><PLAN></PLAN><RESPONSE>",
        "<bot><PLAN>",
        "</PLAN><RESPONSE>",
        "</PLAN>",
    ),
    "a block that the prompt always closes (Hy3)": Shape(
        _source("<t:x>{{ m.reasoning_content }}</t:x>{{ m.content }}", "<t:x></t:x>"),
        "<bot><t:x></t:x>",
        "<bot><t:x>",
        "</t:x>",
        "</t:x>",
    ),
    "a block that even finished turns leave open (Nemotron Nano 2)": Shape(
        _source("{# </think> #}<think>{{ m.content }}", "<think>"),
        "<bot><think>\n</think>\n\n",
        "<bot><think>",
        "\n</think>\n\n",
        "</think>",
    ),
    "reasoning as a part of the content (Ministral)": Shape(
        _source(
            "{% if m.content is string %}{{ m.content }}{% else %}"
            "[THINK]{{ m.content[0].thinking }}[/THINK]{{ m.content[1].text }}{% endif %}",
            "",
        ),
        "<bot>",
        "<bot>[THINK]",
        "[/THINK]",
        "[/THINK]",
    ),
    "reasoning that no turn may lack (K2-Horizon)": Shape(
        _source(
            "{% if m.reasoning_content is undefined %}{{ raise_exception('no') }}{% endif %}"
            "<k>{{ m.reasoning_content }}</k>{{ m.content }}",
            "<k>",
        ),
        "<bot><k></k>",
        "<bot><k>",
        "</k>",
        "</k>",
    ),
}
