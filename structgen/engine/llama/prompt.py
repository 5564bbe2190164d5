"""Turns a prompt into tokens, so that only the chat template can produce a special token."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from structgen.documents.document import PageImage
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, ImageChunk
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.protocol import Message, Prompt
from structgen.engine.template import ChatTemplate
from structgen.errors import ModelError, option

# Lone surrogates cannot be in a text once it is cleaned, so they are free to mark places in it.
_BREAK, _SHARED_END, _IMAGE = "\ud800", "\ud801", "\ud802"
_MARKS = re.compile(f"[{_BREAK}{_SHARED_END}]")

LayOut = Callable[[PageImage], list[int | ImageChunk]]


@dataclass(frozen=True)
class EncodedPrompt:
    """A prompt's tokens, of which other prompts share the first `shared`.

    `chunks` holds the prompt's image chunks, by the index of their first token.
    """

    tokens: list[int]
    shared: int
    chunks: Mapping[int, ImageChunk] = field(default_factory=dict)

    @property
    def min_batch(self) -> int:
        """The smallest batch size that can read the prompt: a non-causal chunk cannot be split."""
        return max(
            (chunk.cells for chunk in self.chunks.values() if not chunk.is_causal), default=1
        )


class PromptEncoder:
    """Renders and tokenizes prompts. `lay_out` is needed only for prompts with images."""

    def __init__(
        self, vocabulary: Vocabulary, template: ChatTemplate, lay_out: LayOut | None = None
    ) -> None:
        self._lay_out = lay_out
        self._vocabulary = vocabulary
        self._template = template
        self._escaped = lru_cache(64)(self._escape)
        self._encoded = lru_cache(32)(self._encode_text)  # A document is asked about several times.
        self._prefix_tokens = lru_cache(4)(self._tokenize)

    def render(self, prompt: Prompt) -> str:
        text = self._marked_text(prompt).replace(_BREAK, "").replace(_SHARED_END, "")
        for image in prompt.images:
            text = text.replace(_IMAGE, str(image), 1)
        return text

    def encode(self, prompt: Prompt) -> EncodedPrompt:
        lead, *texts = self._marked_text(prompt).split(_IMAGE)
        encoded = self._encoded(lead)
        return self._with_images(encoded, prompt.images, texts) if prompt.images else encoded

    def _with_images(
        self, lead: EncodedPrompt, images: list[PageImage], texts: list[str]
    ) -> EncodedPrompt:
        """Append each image to the leading tokens, followed by its text in `texts`."""
        assert self._lay_out
        if len(texts) != len(images):
            raise ModelError(
                "The model's chat template drops or repeats the document.",
                hint=f"Use {option('raw')} to leave the template out.",
            )
        tokens, chunks = list(lead.tokens), {}
        for image, text in zip(images, texts, strict=True):
            for item in self._lay_out(image):
                if isinstance(item, ImageChunk):
                    chunks[len(tokens)] = item
                tokens += item.tokens if isinstance(item, ImageChunk) else [item]
            tokens += self._tokenize_within(text)
        if (
            tokens[-1] >= FIRST_PLACEHOLDER
        ):  # An answer starts from logits, and an image gives none.
            tokens += self._tokenize_within("\n")
        return EncodedPrompt(tokens, lead.shared, chunks)

    def _encode_text(self, marked: str) -> EncodedPrompt:
        prefix, found, rest = marked.partition(_SHARED_END)
        tokens = self._tokenize(prefix + rest.replace(_SHARED_END, ""))
        if not found:
            return EncodedPrompt(tokens, 0)
        # Whitespace at the prefix's end may join the word after it, or may not.
        shared = common_length(self._prefix_tokens(prefix.rstrip())[:-1], tokens[:-1])
        whole = self._prefix_tokens(prefix)
        if prefix.endswith("\n") and tokens[:-1][: len(whole)] == whole:
            shared = len(whole)
        return EncodedPrompt(tokens, shared)

    def _marked_text(self, prompt: Prompt) -> str:
        messages = list(self._marked_messages(prompt))
        if prompt.raw:
            text = "\n\n".join(message.content for message in messages)
        else:
            text = self._template.render(messages, prompt.thought and self._escaped(prompt.thought))
        return text + self._escaped(prompt.opening)

    def _marked_messages(self, prompt: Prompt) -> Iterator[Message]:
        """Yield the messages with their text escaped, and the shared end and the images marked.

        In a raw prompt the user writes the template, so special tokens in the shared part are kept.
        """
        left = prompt.shared
        for message in prompt.messages:
            text = message.content
            if prompt.raw:
                content = _clean(text[:left]) + _SHARED_END + self._escaped(text[left:])
            elif 0 < left <= len(text):
                content = _insert(self._escaped(text), left, _SHARED_END)
            else:
                content = self._escaped(text)
            for offset, _ in reversed(message.images):
                content = _insert(content, offset, _IMAGE)
            left = max(0, left - len(text))
            yield Message(message.role, content)

    def _escape(self, text: str) -> str:
        """Put a break inside each special token that the text spells, so that it stays text."""
        vocabulary, text = self._vocabulary, _clean(text)
        while True:
            pieces = text.split(_BREAK)
            tokens = {
                token
                for piece in pieces
                for token in vocabulary.tokenize(piece, parse_special=True)
            }
            spellings = [vocabulary.text(token) for token in tokens if vocabulary.is_special(token)]
            spelled = [spelling for spelling in spellings if len(spelling) > 1 and spelling in text]
            if not spelled:
                return text
            for spelling in sorted(spelled):
                text = text.replace(spelling, spelling[0] + _BREAK + spelling[1:])

    def _tokenize(self, text: str) -> list[int]:
        first, found, rest = text.partition(_BREAK)
        tokens = self._vocabulary.tokenize(first, parse_special=True)
        if found:
            tokens += self._tokenize_within(rest)
        bos = self._vocabulary.bos
        return tokens if bos is None or tokens[:1] == [bos] else [bos, *tokens]

    def _tokenize_within(self, text: str) -> list[int]:
        tokenize = self._vocabulary.tokenize_within
        return [
            token for piece in text.split(_BREAK) for token in tokenize(piece, parse_special=True)
        ]


def common_length(first: list[int], second: list[int]) -> int:
    """Return the length of the common prefix. A binary search over slices runs at C's speed."""
    low, high = 0, min(len(first), len(second))
    if first[:high] == second[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle)
    return low


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()


def _insert(marked: str, offset: int, mark: str) -> str:
    """Insert `mark` after `offset` characters of text, and after any marks already there."""
    for found in _MARKS.finditer(marked):
        if found.start() > offset:
            break
        offset += 1
    return marked[:offset] + mark + marked[offset:]
