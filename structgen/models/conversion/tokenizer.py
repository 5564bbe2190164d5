"""Converts a checkpoint's tokenizer and chat template to GGUF metadata.

llama.cpp has its pre-tokenizers built in. One that nearly matches would load and quietly give other
tokens than the model was trained on, so only an exact match is accepted.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import gguf

from structgen.models.checkpoint import Config, UnconvertibleError, read_config

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_CHAT_MARKER = re.compile(r"<[|｜].+[|｜]>")
_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTES = {"type": "ByteLevel", "add_prefix_space": False}
_SPACES_MARKED = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
_METASPACE = {"type": "Metaspace", "replacement": "▁", "split": False}
_UNSTATED = {"use_regex": True, "split": True, "prepend_scheme": "always"}


@dataclass(frozen=True)
class PreTokenizer:
    """A way to split text before merging. `model` and `pre` are llama.cpp's names for it."""

    model: str
    pre: str
    space_prefix: bool = False

    @property
    def is_sentencepiece(self) -> bool:
        return self.model == "llama"


_KNOWN: list[tuple[list[Config], PreTokenizer]] = [
    ([_BYTES | {"use_regex": True}], PreTokenizer("gpt2", "gpt-2")),
    (
        [{"type": "Digits", "individual_digits": True}, _BYTES | {"use_regex": True}],
        PreTokenizer("gpt2", "smollm"),
    ),
    (
        [
            {"pattern": {"Regex": _LLAMA_3_WORDS}, "behavior": "Isolated", "invert": False},
            _BYTES | {"use_regex": False},
        ],
        PreTokenizer("gpt2", "llama-bpe"),
    ),
    ([{"type": "Prepend", "prepend": "▁"}, _SPACES_MARKED], PreTokenizer("llama", "default", True)),
    ([_METASPACE | {"prepend_scheme": "first"}], PreTokenizer("llama", "default", True)),
    ([_METASPACE | {"prepend_scheme": "always"}], PreTokenizer("llama", "default", True)),
    ([_METASPACE | {"prepend_scheme": "never"}], PreTokenizer("llama", "default")),
    ([_SPACES_MARKED], PreTokenizer("llama", "default")),
]


def pre_tokenizer_of(tokenizer: Config) -> PreTokenizer:
    """Match the content of a tokenizer.json to one of llama.cpp's pre-tokenizers."""
    model = tokenizer["model"]
    if model.get("type", "BPE") != "BPE":
        raise UnconvertibleError(f"its tokenizer is {model['type']}, not BPE")
    steps = _steps(tokenizer.get("normalizer")) + _steps(tokenizer.get("pre_tokenizer"))
    for known, pre_tokenizer in _KNOWN:
        if _same_steps(steps, known) and _merges_alike(model, pre_tokenizer):
            return pre_tokenizer
    raise UnconvertibleError(
        "its tokenizer splits text in a way that structgen cannot match exactly"
    )


def _steps(stage: Config | None) -> list[Config]:
    if not stage:
        return []
    if stage["type"] != "Sequence":
        return [_UNSTATED | stage]
    inner = stage.get("normalizers") or stage.get("pretokenizers") or []
    return [step for part in inner for step in _steps(part)]


def _same_steps(steps: list[Config], known: list[Config]) -> bool:
    return len(steps) == len(known) and all(
        step | wanted == step for step, wanted in zip(steps, known, strict=True)
    )


def _merges_alike(model: Config, pre_tokenizer: PreTokenizer) -> bool:
    return (
        bool(model.get("byte_fallback")) == pre_tokenizer.is_sentencepiece
        and (pre_tokenizer.pre == "llama-bpe" or not model.get("ignore_merges"))
        and not model.get("continuing_subword_prefix")
        and not model.get("end_of_word_suffix")
    )


class CheckpointTokenizer:
    """A checkpoint's vocabulary, merges, special tokens and chat template."""

    def __init__(self, folder: Path, config: Config) -> None:
        self._folder = folder
        self._config = config
        self._tokenizer = read_config(folder / "tokenizer.json")
        self._settings = read_config(folder / "tokenizer_config.json")
        self._pre_tokenizer = pre_tokenizer_of(self._tokenizer)
        self._added = {
            int(index): token
            for index, token in self._settings.get("added_tokens_decoder", {}).items()
        } | {token["id"]: token for token in self._tokenizer.get("added_tokens", ())}
        self._texts = {index: text for text, index in self._tokenizer["model"]["vocab"].items()}
        self._texts |= {index: token["content"] for index, token in self._added.items()}
        self._ids = {text: index for index, text in self._texts.items()}

    def write_metadata(self, writer: gguf.GGUFWriter) -> None:
        # The embeddings are often padded past the tokenizer's last token.
        indexes = range(self._config["vocab_size"])
        tokens = [self._texts.get(index, f"[PAD{index}]") for index in indexes]
        writer.add_tokenizer_model(self._pre_tokenizer.model)
        writer.add_tokenizer_pre(self._pre_tokenizer.pre)
        writer.add_add_space_prefix(self._pre_tokenizer.space_prefix)
        writer.add_token_list(tokens)
        writer.add_token_types([self._type_of(index) for index in indexes])
        self._write_merges(writer, tokens)
        self._write_special_tokens(writer)
        if template := self._chat_template():
            writer.add_chat_template(template)

    def _type_of(self, index: int) -> gguf.TokenType:
        text = self._texts.get(index)
        if text is None:
            return gguf.TokenType.UNUSED
        if self._pre_tokenizer.is_sentencepiece and _BYTE_TOKEN.fullmatch(text):
            return gguf.TokenType.BYTE
        if index not in self._added:
            return gguf.TokenType.NORMAL
        # Only control tokens stay text inside a document, and some models leave markers unflagged.
        if self._added[index].get("special") or _CHAT_MARKER.fullmatch(text):
            return gguf.TokenType.CONTROL
        return gguf.TokenType.USER_DEFINED

    def _write_merges(self, writer: gguf.GGUFWriter, tokens: list[str]) -> None:
        merges = self._tokenizer["model"]["merges"]
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
        if not self._pre_tokenizer.is_sentencepiece:
            writer.add_token_merges([" ".join(pair) for pair in pairs])
            return
        # llama.cpp joins the pair whose result scores highest, which is the earliest merge.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(pairs)))}
        writer.add_token_scores([-float(ranks.get(token, len(pairs))) for token in tokens])

    def _write_special_tokens(self, writer: gguf.GGUFWriter) -> None:
        generation = read_config(self._folder / "generation_config.json")
        ends = self._valid_ids(self._named("eos_token"), generation.get("eos_token_id"))
        ends = ends or self._valid_ids(self._config.get("eos_token_id"))
        if not ends:
            raise UnconvertibleError("it names no token that ends an answer")
        enders = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
        for add, index in zip(enders, ends, strict=False):
            add(index)
        starts = self._valid_ids(self._named("bos_token"), self._config.get("bos_token_id"))
        writer.add_bos_token_id((starts or ends)[0])
        writer.add_add_bos_token(bool(starts) and self._adds_start_token())
        for index in self._valid_ids(self._named("unk_token")):
            writer.add_unk_token_id(index)

    def _named(self, role: str) -> int | None:
        token = self._settings.get(role)
        return self._ids.get(token["content"] if isinstance(token, dict) else token)

    def _valid_ids(self, *given: int | list[int] | None) -> list[int]:
        ids = [index for one in given for index in (one if isinstance(one, list) else [one])]
        size = self._config["vocab_size"]
        return [index for index in dict.fromkeys(ids) if index is not None and 0 <= index < size]

    def _adds_start_token(self) -> bool:
        if (stated := self._settings.get("add_bos_token")) is not None:
            return bool(stated)
        after = self._tokenizer.get("post_processor") or {}
        steps = after.get("processors", [after])
        return any("SpecialToken" in step["single"][0] for step in steps if "single" in step)

    def _chat_template(self) -> str | None:
        own_file = self._folder / "chat_template.jinja"
        if own_file.is_file():
            return own_file.read_text("utf-8-sig")
        settings = read_config(self._folder / "chat_template.json") or self._settings
        template = settings.get("chat_template")
        if isinstance(template, list):
            template = {one["name"]: one["template"] for one in template}.get("default")
        return str(template) if template else None
