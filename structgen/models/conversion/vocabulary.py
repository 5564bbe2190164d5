"""A checkpoint's tokenizer and chat template, as GGUF metadata."""

import re
from pathlib import Path

import gguf

from structgen.models.checkpoint import Settings, UnconvertibleError, read_settings
from structgen.models.conversion.splitting import splitting_of

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_CHAT_MARKER = re.compile(r"<[|｜].+[|｜]>")


class Vocabulary:
    def __init__(self, folder: Path, config: Settings) -> None:
        self._folder = folder
        self._config = config
        self._tokenizer = read_settings(folder / "tokenizer.json")
        self._settings = read_settings(folder / "tokenizer_config.json")
        self._splitting = splitting_of(self._tokenizer)
        self._added = {
            int(index): token
            for index, token in self._settings.get("added_tokens_decoder", {}).items()
        } | {token["id"]: token for token in self._tokenizer.get("added_tokens", ())}
        self._texts = {index: text for text, index in self._tokenizer["model"]["vocab"].items()}
        self._texts |= {index: token["content"] for index, token in self._added.items()}
        self._ids = {text: index for index, text in self._texts.items()}

    def describe(self, writer: gguf.GGUFWriter) -> None:
        # The embeddings are often padded past the tokenizer's last token.
        indexes = range(self._config["vocab_size"])
        tokens = [self._texts.get(index, f"[PAD{index}]") for index in indexes]
        writer.add_tokenizer_model(self._splitting.model)
        writer.add_tokenizer_pre(self._splitting.pre)
        writer.add_add_space_prefix(self._splitting.space_prefix)
        writer.add_token_list(tokens)
        writer.add_token_types([self._type_of(index) for index in indexes])
        self._describe_merges(writer, tokens)
        self._describe_special_tokens(writer)
        if template := self._chat_template():
            writer.add_chat_template(template)

    def _type_of(self, index: int) -> gguf.TokenType:
        text = self._texts.get(index)
        if text is None:
            return gguf.TokenType.UNUSED
        if self._splitting.is_sentencepiece and _BYTE_TOKEN.fullmatch(text):
            return gguf.TokenType.BYTE
        if index not in self._added:
            return gguf.TokenType.NORMAL
        # Only control tokens stay text inside a document, and some models leave markers unflagged.
        if self._added[index].get("special") or _CHAT_MARKER.fullmatch(text):
            return gguf.TokenType.CONTROL
        return gguf.TokenType.USER_DEFINED

    def _describe_merges(self, writer: gguf.GGUFWriter, tokens: list[str]) -> None:
        merges = self._tokenizer["model"]["merges"]
        pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
        if not self._splitting.is_sentencepiece:
            writer.add_token_merges([" ".join(pair) for pair in pairs])
            return
        # llama.cpp joins the pair whose result scores highest, which is the earliest merge.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(pairs)))}
        writer.add_token_scores([-float(ranks.get(token, len(pairs))) for token in tokens])

    def _describe_special_tokens(self, writer: gguf.GGUFWriter) -> None:
        generation = read_settings(self._folder / "generation_config.json")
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
        settings = read_settings(self._folder / "chat_template.json") or self._settings
        template = settings.get("chat_template")
        if isinstance(template, list):
            template = {one["name"]: one["template"] for one in template}.get("default")
        return str(template) if template else None
