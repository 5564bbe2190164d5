"""How a tokenizer cuts text before merging, matched to a way that llama.cpp has built in.

A near match loads and quietly gives other tokens than the model was trained on, so only an exact
one is accepted.
"""

from dataclasses import dataclass

from structgen.models.checkpoint import Settings, UnconvertibleError

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTES = {"type": "ByteLevel", "add_prefix_space": False}
_SPACES_MARKED = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
_METASPACE = {"type": "Metaspace", "replacement": "▁", "split": False}
_UNSTATED = {"use_regex": True, "split": True, "prepend_scheme": "always"}


@dataclass(frozen=True)
class Splitting:
    """`model` and `pre` are llama.cpp's names for it."""

    model: str
    pre: str
    space_prefix: bool = False

    @property
    def is_sentencepiece(self) -> bool:
        return self.model == "llama"


_KNOWN: list[tuple[list[Settings], Splitting]] = [
    ([_BYTES | {"use_regex": True}], Splitting("gpt2", "gpt-2")),
    (
        [{"type": "Digits", "individual_digits": True}, _BYTES | {"use_regex": True}],
        Splitting("gpt2", "smollm"),
    ),
    (
        [
            {"pattern": {"Regex": _LLAMA_3_WORDS}, "behavior": "Isolated", "invert": False},
            _BYTES | {"use_regex": False},
        ],
        Splitting("gpt2", "llama-bpe"),
    ),
    ([{"type": "Prepend", "prepend": "▁"}, _SPACES_MARKED], Splitting("llama", "default", True)),
    ([_METASPACE | {"prepend_scheme": "first"}], Splitting("llama", "default", True)),
    ([_METASPACE | {"prepend_scheme": "always"}], Splitting("llama", "default", True)),
    ([_METASPACE | {"prepend_scheme": "never"}], Splitting("llama", "default")),
    ([_SPACES_MARKED], Splitting("llama", "default")),
]


def splitting_of(tokenizer: Settings) -> Splitting:
    """`tokenizer` is the content of tokenizer.json."""
    model = tokenizer["model"]
    if model.get("type", "BPE") != "BPE":
        raise UnconvertibleError(f"its tokenizer is {model['type']}, not BPE")
    steps = _steps(tokenizer.get("normalizer")) + _steps(tokenizer.get("pre_tokenizer"))
    for known, splitting in _KNOWN:
        if _same_steps(steps, known) and _merges_alike(model, splitting):
            return splitting
    raise UnconvertibleError(
        "its tokenizer splits text in a way that structgen cannot match exactly"
    )


def _steps(stage: Settings | None) -> list[Settings]:
    if not stage:
        return []
    if stage["type"] != "Sequence":
        return [_UNSTATED | stage]
    inner = stage.get("normalizers") or stage.get("pretokenizers") or []
    return [step for part in inner for step in _steps(part)]


def _same_steps(steps: list[Settings], known: list[Settings]) -> bool:
    return len(steps) == len(known) and all(
        step | wanted == step for step, wanted in zip(steps, known, strict=True)
    )


def _merges_alike(model: Settings, splitting: Splitting) -> bool:
    return (
        bool(model.get("byte_fallback")) == splitting.is_sentencepiece
        and (splitting.pre == "llama-bpe" or not model.get("ignore_merges"))
        and not model.get("continuing_subword_prefix")
        and not model.get("end_of_word_suffix")
    )
