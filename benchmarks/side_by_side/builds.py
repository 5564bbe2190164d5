"""Builds llama-cpp-python from its source, with nothing cached."""

import os
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.side_by_side.contenders import CHECKOUT, Trial, measure

BINDING = "llama-cpp-python"


def build(*, lean: bool, threads: int) -> Trial:
    """Time the build that scripts/install.py makes, or else the one that plain pip does."""
    with tempfile.TemporaryDirectory() as scratch:
        include = shutil.copy(CHECKOUT / "scripts/lean.cmake", scratch)
        arguments = ["-DGGML_CCACHE=off", os.environ.get("CMAKE_ARGS", "")]
        arguments += [f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={include}"] if lean else []
        command = [
            *(sys.executable, "-m", "pip", "wheel", "--no-cache-dir", "--no-deps"),
            *("--no-binary", BINDING, "--wheel-dir", scratch, f"{BINDING}=={version(BINDING)}"),
        ]
        settings = {"CMAKE_ARGS": " ".join(arguments), "CMAKE_BUILD_PARALLEL_LEVEL": str(threads)}
        return measure(command, Path(scratch), settings=settings)[0]
