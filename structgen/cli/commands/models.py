"""`structgen models`: what is on disk, fetching more, and what this machine can run it on."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from structgen.cli.display import console
from structgen.cli.display.interaction import TerminalInteraction
from structgen.cli.options.groups import LogOptions, with_groups
from structgen.errors import ModelError
from structgen.models.interaction import format_size

if TYPE_CHECKING:
    from structgen.models.resolve import ModelFile

models = typer.Typer(help="List, fetch and describe models.")

_NAMES = (
    "A path, ORG/REPO, or default, medium, small, tiny or tiny-vision; add :TYPE to choose one."
)
_AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with paths and exact sizes.")]


@models.command("list")
def list_models(as_json: _AsJson = False) -> None:
    """List the models on disk: ours, and those of Hugging Face, llama.cpp, LM Studio and Ollama."""
    from structgen.models.installed import aliases_on_disk, installed_models
    from structgen.models.names import ALIASES
    from structgen.models.resolve import is_on_disk

    aliases = aliases_on_disk()
    found: list[dict[str, Any]] = [
        {
            "name": model.name,
            "alias": aliases.get(model.path),
            "bytes": model.size,
            "folder": model.origin,
            "path": str(model.path),
        }
        for model in installed_models()
    ]
    if as_json:
        console.emit_json(found)
    elif found:
        rows = [(m["name"], m["alias"] or "", format_size(m["bytes"]), m["folder"]) for m in found]
        _emit_table([("NAME", "ALIAS", "SIZE", "FOLDER"), *rows])
    if absent := [alias for alias in ALIASES if not is_on_disk(alias)]:
        console.notice(f"Not on disk: {', '.join(absent)}. Use `structgen models pull NAME`.")


@models.command()
@with_groups
def pull(
    log: LogOptions,
    name: Annotated[str, typer.Argument(help=_NAMES)],
    vision: Annotated[
        bool, typer.Option("--vision", help="Fetch its projector too, for images offline.")
    ] = False,
) -> None:
    """Fetch a model, convert it if need be, and print the path of its GGUF file."""
    from structgen.models.resolve import projector, resolve

    model = resolve(name, offline=False, ui=TerminalInteraction())
    if vision and not projector(model, offline=False, ui=TerminalInteraction()):
        raise ModelError(
            f"No projector was found for {name}.", hint="`default` and `tiny-vision` have one."
        )
    console.emit(str(model.path))


@models.command()
@with_groups
def info(
    log: LogOptions,
    name: Annotated[str | None, typer.Argument(help=_NAMES)] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Never fetch a model.")] = False,
    as_json: _AsJson = False,
) -> None:
    """Show a model's facts, and the devices that this build can use.

    With no name, it is the model that a run would use, if it is on disk.
    """
    from structgen.engine.llama.runtime.devices import devices, gpus
    from structgen.engine.llama.runtime.processor import unused_instructions
    from structgen.models.resolve import default_on_disk, resolve

    name = name or os.environ.get("STRUCTGEN_MODEL") or default_on_disk()
    model = _facts(resolve(name, offline=offline, ui=TerminalInteraction())) if name else None
    unused = unused_instructions()
    if as_json:
        found = [asdict(device) for device in devices()]
        console.emit_json({"model": model, "devices": found, "unused_instructions": unused})
        return
    rows = _model_rows(model) if model else [("model", "none yet: see `structgen models pull`")]
    for device in devices():
        memory = f"{format_size(device.free_bytes)} free of {format_size(device.total_bytes)}"
        rows.append(("device", f"{device.name}: {device.description} ({device.kind}, {memory})"))
    _emit_table(rows)
    if unused and not gpus():  # The new build would be for the CPU alone.
        console.notice(_advice_to_build(unused))


def _advice_to_build(unused: Sequence[str]) -> str:
    from importlib.metadata import version
    from importlib.util import find_spec

    python = shlex.quote(sys.executable)
    install = f"{python} -m pip install --no-cache-dir"
    if not find_spec("pip"):  # uv makes its environments without one.
        install = f"uv pip install --python {python} --no-cache"
    return (
        f"This llama.cpp does not use the processor's {', '.join(unused)}, so a build of your own "
        "would be faster. In a clone, run `make install PREBUILT=off`. Otherwise run:\n"
        f"  CMAKE_ARGS=-DGGML_NATIVE=on {install} --force-reinstall --no-deps "
        f"--no-binary llama-cpp-python llama-cpp-python=={version('llama-cpp-python')}"
    )


def _facts(file: "ModelFile") -> dict[str, Any]:
    from structgen.engine.llama.runtime.weights import model_info
    from structgen.models.resolve import projector

    sight = projector(file, offline=True)
    paths = {"path": str(file.path), "projector": str(sight) if sight else None}
    return {"name": file.name, **paths, **asdict(model_info(file.path))}


def _model_rows(model: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        ("model", model["name"]),
        ("file", model["path"]),
        ("architecture", model["architecture"]),
        ("parameters", f"{model['parameters']:,} in {model['layers']} layers"),
        ("weights", format_size(model["weight_bytes"])),
        ("context", f"{model['trained_context']:,} tokens"),
        ("cache", f"up to {format_size(model['bytes_per_token'])} a token"),
        ("vocabulary", f"{model['vocabulary']:,} tokens"),
        ("chat template", "yes" if model["has_template"] else "no"),
        ("projector", model["projector"] or "none on disk"),
    ]


def _emit_table(rows: Sequence[Sequence[str]]) -> None:
    """Print plain columns that are never wrapped or cut, so that a name can be copied whole."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        console.emit("  ".join(map(str.ljust, row, widths)).rstrip())
