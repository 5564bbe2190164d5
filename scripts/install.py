"""Makes a virtual environment with the pinned dependencies. Does nothing if it is up to date.

    python3 scripts/install.py VENV [EXTRA...]

CUDA=on, off or auto, and CMAKE_ARGS, choose how llama.cpp is built. This runs before anything is
installed, and on a Python that may be too old, so it keeps to the standard library of 3.8.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
BINDING = "llama-cpp-python"
OLDEST_PYTHON = (3, 11)
COMPILER_PACKAGES = {
    "apt-get": "sudo apt-get install build-essential",
    "dnf": "sudo dnf install gcc gcc-c++ make",
    "pacman": "sudo pacman -S base-devel",
    "zypper": "sudo zypper install gcc gcc-c++ make",
    "apk": "sudo apk add build-base",
}


def main(venv: Path, extras: list[str]) -> None:
    stamp = venv / "installed.json"
    had = json.loads(stamp.read_text()) if stamp.exists() else {}
    cmake_args, extras = cmake_arguments(), sorted({*extras, *had.get("extras", ())})
    wanted = {
        "pins": digest(LOCK.read_text() + (ROOT / "pyproject.toml").read_text() + str(ROOT)),
        "extras": extras,
        "cmake_args": cmake_args,
    }
    if had == wanted:
        return
    if not succeeds(str(venv / "bin/python"), "-m", "pip", "--version"):
        create(venv)
    if had.get("cmake_args", "") != cmake_args or not has_pinned_binding(venv):
        # Until the new build is in, the stamp must match no choice of back end.
        stamp.write_text(json.dumps({**had, "cmake_args": None}))
        install_binding(venv, cmake_args)
    print(f"Installing structgen and its pinned dependencies in {venv}.", flush=True)
    chosen = f"[{','.join(extras)}]" if extras else ""
    pip_install(venv, "--editable", f"{ROOT}{chosen}")
    stamp.write_text(json.dumps(wanted))


def cmake_arguments() -> str:
    given = os.environ.get("CMAKE_ARGS", "").strip()
    choice = os.environ.get("CUDA", "").lower() or "auto"
    if choice not in ("auto", "on", "off"):
        sys.exit(f"CUDA is on, off or auto, not {choice!r}.")
    if choice == "auto" and "GGML_CUDA=" in given:
        return given
    nvcc = find_nvcc()
    if choice == "on" and not nvcc:
        sys.exit("CUDA=on, but nvcc is not found. Install the CUDA toolkit, or set CUDA_HOME.")
    # With the toolkit alone, the build takes hours and then cannot load.
    if choice == "on" or (choice == "auto" and nvcc and has_nvidia_gpu()):
        return f"{given} -DGGML_CUDA=on -DCMAKE_CUDA_COMPILER={nvcc}".strip()
    return given


def find_nvcc() -> str | None:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    return shutil.which("nvcc") or shutil.which("nvcc", path=f"{home}/bin")


def has_nvidia_gpu() -> bool:
    return "GPU 0" in output_of("nvidia-smi", "--list-gpus")


def create(venv: Path) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"structgen needs Python 3.11 or later, and this is {platform.python_version()}. "
            "Install one, and name it if need be: make demo PYTHON=python3.13"
        )
    if not succeeds(sys.executable, "-m", "venv", str(venv)):
        sys.exit(
            f"Cannot make a virtual environment in {venv}. "
            "On Debian and Ubuntu: sudo apt-get install python3-venv"
        )


def has_pinned_binding(venv: Path) -> bool:
    pin = next(line for line in LOCK.read_text().splitlines() if line.startswith(f"{BINDING}=="))
    return any(venv.glob(f"lib/*/site-packages/llama_cpp_python-{pin.split('==')[1]}.dist-info"))


def install_binding(venv: Path, cmake_args: str) -> None:
    require_compiler()
    print(
        f"Building {BINDING}{f' with {cmake_args}' if cmake_args else ''}. "
        "This takes about 7 minutes on two cores, and longer for a GPU. "
        "It happens once: pip keeps the wheel.",
        flush=True,
    )
    # pip's cache of wheels ignores CMAKE_ARGS, so each other build gets a cache of its own.
    cache = output_of(str(venv / "bin/python"), "-m", "pip", "cache", "dir").strip()
    own = ["--cache-dir", f"{cache}/structgen-{digest(cmake_args)}"] if cache and cmake_args else []
    pip_install(venv, *own, "--force-reinstall", "--no-deps", BINDING, CMAKE_ARGS=cmake_args)
    if not cmake_args and any(venv.glob("lib/*/site-packages/llama_cpp/lib/libggml-cuda*")):
        install_binding(venv, "-DGGML_CUDA=off")  # The shared cache held somebody's CUDA build.


def require_compiler() -> None:
    # Run, not just found: macOS has a `cc` that only offers to install the real one.
    compilers = (os.environ.get("CC") or "cc", os.environ.get("CXX") or "c++")
    if all(succeeds(*shlex.split(compiler), "--version") for compiler in compilers):
        return
    manager = next(filter(shutil.which, COMPILER_PACKAGES), "apt-get")
    command = "xcode-select --install" if sys.platform == "darwin" else COMPILER_PACKAGES[manager]
    sys.exit(f"Building llama.cpp needs a C and C++ compiler. Install one with: {command}")


def pip_install(venv: Path, *arguments: str, **environment: str) -> None:
    pip = [str(venv / "bin/python"), "-m", "pip", "--disable-pip-version-check", "install"]
    command = [*pip, "--quiet", "--constraint", str(LOCK), *arguments]
    if subprocess.run(command, env={**os.environ, **environment}).returncode:
        sys.exit("pip failed, for the reason above. docs/install.md has the usual causes.")


def succeeds(*command: str) -> bool:
    return run_quietly(command) is not None


def output_of(*command: str) -> str:
    return run_quietly(command) or ""


def run_quietly(command: tuple[str, ...]) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
