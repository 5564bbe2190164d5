"""`--think`: free reasoning, and then the prompt under which the answer follows from it."""

from dataclasses import replace

from structgen.engine.protocol import THINK_CLOSE, FinishReason, Message, Prompt, Request
from structgen.extraction.inquiry import Inquiry, Work
from structgen.extraction.loops import LoopWatch
from structgen.extraction.prompting import Prompter


def think(inquiry: Inquiry, prompter: Prompter, document: str | None) -> Work[Prompt]:
    task, has_block = inquiry.task, inquiry.engine.can_think and not inquiry.task.raw
    prompt = prompter.first(document, has_block=has_block)
    stop = (THINK_CLOSE,) if has_block else ()
    sampling = replace(task.sampling, max_tokens=task.think, stop=stop, logit_bias={}, beams=1)
    watch = LoopWatch(None, prompter.text_of(document), task.think)
    # A server keeps its model's template to itself, so it is told that thinking is welcome.
    musing = prompt if inquiry.engine.controls_decoding else replace(prompt, thought="")
    answer = yield from inquiry.ask(Request(musing, sampling=sampling, observer=watch))
    text = answer.text.removesuffix(THINK_CLOSE)
    if answer.finish_reason is FinishReason.HALTED and watch.loop:
        text = text[: watch.loop.start + len(watch.loop.unit)]
    inquiry.reasoning = text.strip()
    if has_block:
        return replace(prompt, thought=inquiry.reasoning or None)
    turns = (Message("assistant", prompt.opening + text), Message("user", prompter.after_thinking))
    return replace(prompt, messages=(*prompt.messages, *turns), opening="")
