"""Converts a checkpoint folder to a GGUF model, and a projector if it has a vision encoder."""

import errno
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf

from structgen.models.checkpoint import REQUIRED_FILES, UnconvertibleError, read_config
from structgen.models.conversion.architectures import Llama, VisionEncoder, is_visual
from structgen.models.conversion.tensors import Tensor, read_tensors, write_file
from structgen.models.conversion.tokenizer import CheckpointTokenizer
from structgen.models.interaction import Report, format_size

_TEXT_ONLY = {"LlamaForCausalLM", "LLaMAForCausalLM"}
_WITH_VISION = {"Idefics3ForConditionalGeneration", "SmolVLMForConditionalGeneration"}


def check_convertible(folder: Path) -> None:
    """Raise UnconvertibleError for any obstacle that shows without the weights."""
    with _config_errors():
        llama, _ = _architecture(folder)
        CheckpointTokenizer(folder, llama.config)


def convert(folder: Path, title: str, model: Path, projector: Path, report: Report) -> None:
    """Write `model`, and `projector` too if the checkpoint can see."""
    with _config_errors():
        llama, vision = _architecture(folder)
        writer = gguf.GGUFWriter(None, "llama")
        writer.add_name(title)
        llama.write_metadata(writer)
        CheckpointTokenizer(folder, llama.config).write_metadata(writer)
        stored = read_tensors(folder)
        files = {
            model: (writer, llama.convert_tensors(one for one in stored if not is_visual(one)))
        }
        if vision:
            writer = gguf.GGUFWriter(None, "clip")
            vision.write_metadata(writer)
            files[projector] = (writer, vision.convert_tensors(filter(is_visual, stored)))
        _write(files, report)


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


def _write(files: dict[Path, tuple[gguf.GGUFWriter, list[Tensor]]], report: Report) -> None:
    total = sum(tensor.stored_bytes for _, tensors in files.values() for tensor in tensors)
    free = shutil.disk_usage(next(iter(files)).parent).free
    if total > free:
        raise OSError(errno.ENOSPC, f"it needs {format_size(total)}; {format_size(free)} is free")
    done = 0

    def wrote(size: int) -> None:
        nonlocal done
        done += size
        report(done, total)

    for path, (writer, tensors) in files.items():
        write_file(writer, tensors, path, wrote)


@contextmanager
def _config_errors() -> Iterator[None]:
    """Report a key that is missing from a checkpoint's JSON files, or is of the wrong type."""
    try:
        yield
    except KeyError as error:
        raise UnconvertibleError(f"its settings do not give {error}") from error
    except (TypeError, ValueError, AttributeError, ArithmeticError, struct.error) as error:
        raise UnconvertibleError(f"its settings make no sense ({error})") from error
