"""Converts a checkpoint folder to a GGUF model, and a projector if it has a vision encoder."""

import errno
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

import gguf

from structgen.models.checkpoint import REQUIRED_FILES, UnconvertibleError, read_config
from structgen.models.conversion.architectures import Llama, VisionEncoder, is_visual
from structgen.models.conversion.quantize import quantize
from structgen.models.conversion.tensors import GgufFile, Storage, read_tensors
from structgen.models.conversion.tokenizer import CheckpointTokenizer
from structgen.models.interaction import Report, format_size
from structgen.models.names import WeightType

_DIRECT = {
    WeightType.BF16: Storage.BF16,
    WeightType.F16: Storage.F16,
    WeightType.Q8_0: Storage.Q8_0,
}
_TEXT_ONLY = {"LlamaForCausalLM", "LLaMAForCausalLM"}
_WITH_VISION = {"Idefics3ForConditionalGeneration", "SmolVLMForConditionalGeneration"}


def check_convertible(folder: Path) -> None:
    """Raise UnconvertibleError for any obstacle that shows without the weights."""
    with _config_errors():
        llama, _ = _architecture(folder)
        CheckpointTokenizer(folder, llama.config)


def convert(
    folder: Path,
    model: Path,
    weight_type: WeightType,
    *,
    title: str,
    metadata: Mapping[str, str] | None = None,
    projector: Path | None = None,
    report: Report = lambda done, total: None,
) -> None:
    """Write a checkpoint as the GGUF file `model`, with `metadata` as further string keys.

    A vision encoder goes to `projector`, always as Q8_0. Raises ModelError or OSError, and may then
    leave part of a file.
    """
    # The gguf package has the simple types. The others need llama.cpp, which starts from a GGUF.
    is_direct = weight_type in _DIRECT
    first = model if is_direct else model.with_name(f".{model.name}.bf16")
    with _config_errors():
        llama, vision = _architecture(folder)
        writer = gguf.GGUFWriter(None, "llama")
        writer.add_name(title)
        for key, value in (metadata or {}).items():
            writer.add_string(key, value)
        llama.write_metadata(writer)
        CheckpointTokenizer(folder, llama.config).write_metadata(writer)
        stored = read_tensors(folder)
        tensors = llama.convert_tensors(filterfalse(is_visual, stored))
        files = [GgufFile(first, writer, tensors, _DIRECT.get(weight_type, Storage.BF16))]
        if vision and projector:
            writer = gguf.GGUFWriter(None, "clip")
            vision.write_metadata(writer)
            tensors = vision.convert_tensors(filter(is_visual, stored))
            files.append(GgufFile(projector, writer, tensors, Storage.Q8_0))
        _write(files, report)
    if not is_direct:
        try:
            quantize(first, model, weight_type, report)
        finally:
            first.unlink()


def _architecture(folder: Path) -> tuple[Llama, VisionEncoder | None]:
    config = read_config(folder / "config.json")
    name = (config.get("architectures") or [config.get("model_type")])[0]
    sees = name in _WITH_VISION and config["text_config"].get("model_type", "llama") == "llama"
    if config and not sees and name not in _TEXT_ONLY:
        raise UnconvertibleError(f"its architecture is {name}, and structgen converts only Llama")
    for file in REQUIRED_FILES:
        if not (folder / file).is_file():
            raise UnconvertibleError(f"it has no {file}")
    if not sees:
        return Llama.from_config(config), None
    preprocessor = read_config(folder / "preprocessor_config.json")
    return Llama.from_config(config["text_config"]), VisionEncoder(config, preprocessor)


def _write(files: list[GgufFile], report: Report) -> None:
    total = sum(file.size for file in files)
    free = shutil.disk_usage(files[0].path.parent).free
    if total > free:
        raise OSError(errno.ENOSPC, f"it needs {format_size(total)}; {format_size(free)} is free")
    done = 0

    def wrote(size: int) -> None:
        nonlocal done
        done += size
        report(done, total)

    for file in files:
        file.write(wrote)


@contextmanager
def _config_errors() -> Iterator[None]:
    """Report a key that is missing from a checkpoint's JSON files, or is of the wrong type."""
    try:
        yield
    except KeyError as error:
        raise UnconvertibleError(f"its settings do not give {error}") from error
    except (TypeError, ValueError, AttributeError, ArithmeticError, struct.error) as error:
        raise UnconvertibleError(f"its settings make no sense ({error})") from error
