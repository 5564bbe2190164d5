"""From a prompt to tokens, in which only the template can spell a chat marker."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from structgen.engine.llama.vocabulary import Vocabulary
from structgen.engine.protocol import Message, Prompt
from structgen.engine.template import ChatTemplate

# Lone surrogates cannot be in a text once it is cleaned, so they are free to mark places in it.
_BREAK, _SHARED_END = "\ud800", "\ud801"


@dataclass(frozen=True)
class Encoded:
    """The first `shared` tokens are those of other prompts too."""

    tokens: list[int]
    shared: int


class PromptEncoder:
    def __init__(self, vocabulary: Vocabulary, template: ChatTemplate) -> None:
        self._vocabulary = vocabulary
        self._template = template
        self._defused = lru_cache(64)(self._defuse)
        self._stem_tokens = lru_cache(4)(self._tokenize)

    def render(self, prompt: Prompt) -> str:
        return self._marked_text(prompt).replace(_BREAK, "").replace(_SHARED_END, "")

    def encode(self, prompt: Prompt) -> Encoded:
        stem, found, rest = self._marked_text(prompt).partition(_SHARED_END)
        tokens = self._tokenize(stem + rest.replace(_SHARED_END, ""))
        if not found:
            return Encoded(tokens, 0)
        # Whitespace at the stem's end may join the word after it, or may not.
        shared = common_length(self._stem_tokens(stem.rstrip())[:-1], tokens[:-1])
        whole = self._stem_tokens(stem)
        if stem.endswith("\n") and tokens[:-1][: len(whole)] == whole:
            shared = len(whole)
        return Encoded(tokens, shared)

    def _marked_text(self, prompt: Prompt) -> str:
        messages = list(self._marked_messages(prompt))
        if prompt.raw:
            text = "\n\n".join(message.content for message in messages)
        else:
            text = self._template.render(messages, prompt.thought and self._defused(prompt.thought))
        return text + self._defused(prompt.opening)

    def _marked_messages(self, prompt: Prompt) -> Iterator[Message]:
        """Under --raw the user writes the template, so the instruction's markers are kept."""
        left = prompt.shared
        for message in prompt.messages:
            text = message.content
            if prompt.raw:
                content = _clean(text[:left]) + _SHARED_END + self._defused(text[left:])
            elif 0 < left <= len(text):
                content = _insert(self._defused(text), left, _SHARED_END)
            else:
                content = self._defused(text)
            left = max(0, left - len(text))
            yield Message(message.role, content)

    def _defuse(self, text: str) -> str:
        """Puts a break inside each marker that the text spells, so that no tokenizer sees it."""
        vocabulary, text = self._vocabulary, _clean(text)
        while True:
            pieces = text.split(_BREAK)
            tokens = {
                token for piece in pieces for token in vocabulary.tokenize(piece, markers=True)
            }
            spellings = [vocabulary.text(token) for token in tokens if vocabulary.is_marker(token)]
            spelled = [spelling for spelling in spellings if len(spelling) > 1 and spelling in text]
            if not spelled:
                return text
            for spelling in sorted(spelled):
                text = text.replace(spelling, spelling[0] + _BREAK + spelling[1:])

    def _tokenize(self, text: str) -> list[int]:
        first, *others = text.split(_BREAK)
        tokens = self._vocabulary.tokenize(first, markers=True)
        for piece in others:
            tokens += self._vocabulary.tokenize_within(piece, markers=True)
        bos = self._vocabulary.bos
        return tokens if bos is None or tokens[:1] == [bos] else [bos, *tokens]


def common_length(first: list[int], second: list[int]) -> int:
    """Of the prefix that they share. Slices are compared, since that happens at C's speed."""
    low, high = 0, min(len(first), len(second))
    if first[:high] == second[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle)
    return low


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()


def _insert(defused: str, offset: int, mark: str) -> str:
    """`offset` counts the characters that are not breaks."""
    position = 0
    for piece in defused.split(_BREAK):
        if offset <= len(piece):
            break
        offset -= len(piece)
        position += len(piece) + 1
    return defused[: position + offset] + mark + defused[position + offset :]
