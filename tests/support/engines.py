"""Drives an engine, and stands in for one where a model cannot be made to show the logic."""

import re
from contextlib import closing
from dataclasses import replace
from itertools import count

from structgen.engine.llama.engine import LlamaEngine
from structgen.engine.llama.runtime.native import lib
from structgen.engine.protocol import (
    Completion,
    DecodeStep,
    EngineSettings,
    FinishReason,
    Message,
    Prompt,
)


def open_engine(path, **settings):
    return closing(LlamaEngine(path, path.stem, EngineSettings(threads=1, **settings)))


def asking(text, shared=""):
    return Prompt((Message("user", shared + text),), len(shared))


def answers(engine, requests):
    tickets = [engine.submit(request) for request in requests]
    found = {}
    while len(found) < len(tickets):
        found.update(engine.poll())
    return [found[ticket] for ticket in tickets]


class ScriptedEngine:
    """Each request gets the next text, after what it was begun with, a character at a time.

    `⟨x⟩` in a text says that the grammar overruled the model's `x` at the next character, and
    `¿` that the model doubted it. Each branch of a request gets a text. Prefixes get theirs from
    `scores`, less a nat for each character if it has none, and with no document always that.
    """

    name, capacity, context_limit, can_think, controls_decoding = "scripted", 4, 8192, False, True
    thought_end = "</think>"

    def __init__(self, *texts, scores=None):
        self._scores = scores or {}
        self.requests = []
        self._texts = iter(texts)
        self._tickets = count()
        self._pending = {}

    def render(self, prompt):
        return "\n".join(message.content for message in prompt.messages)

    def count_tokens(self, prompt):
        return len(self.render(prompt))

    def submit(self, request, *, follow_up=False):
        self.requests.append(request)
        ticket = next(self._tickets)
        is_blank = request.prompt.messages[-1].content.endswith("Text:\n")
        if request.ranking and (prefixes := request.ranking.prefixes):
            given = {} if is_blank else self._scores
            scores = {prefix: given.get(prefix, -len(prefix)) for prefix in prefixes}
            self._pending[ticket] = Completion("", FinishReason.COMPLETE, 0, scores=scores)
        elif request.branches:
            forks = (replace(request, prefill=prefill) for prefill in request.branches)
            branches = tuple(
                self._answer(fork, '"' if is_blank else next(self._texts)) for fork in forks
            )
            self._pending[ticket] = Completion("", FinishReason.COMPLETE, 0, branches=branches)
        else:
            self._pending[ticket] = self._answer(request, next(self._texts))
        return ticket

    def poll(self):
        finished, self._pending = self._pending, {}
        return list(finished.items())

    def cancel(self, ticket):
        self._pending.pop(ticket, None)

    def close(self):
        pass

    def _answer(self, request, script):
        text, steps, finish_reason = request.prefill, [], FinishReason.COMPLETE
        for wanted, doubt, character in re.findall("(?:⟨(.*?)⟩)?(¿?)(.)", script, re.DOTALL):
            steps.append(
                DecodeStep(len(text), len(text) + 1, -1 if doubt else -0.01, wanted or None)
            )
            text += character
            if request.observer and request.observer(text):
                finish_reason = FinishReason.HALTED
                break
        return Completion(text, finish_reason, self.count_tokens(request.prompt), tuple(steps))


def log_error(text):
    """Log an error from inside ggml, as a back end does."""
    lib._lib.ggml_log_internal(4, text.encode())
