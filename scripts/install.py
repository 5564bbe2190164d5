"""Makes a virtual environment with the pinned dependencies. Does nothing if it is up to date.

    python3 scripts/install.py VENV [EXTRA...]

llama.cpp comes as a prebuilt wheel if there is one that runs here, and is built otherwise.
PREBUILT=auto, off or an index's address says where to look for a wheel. CUDA=on, off or auto, and
CMAKE_ARGS, choose how it is built. This script runs before anything is installed, and on a Python
that may be too old, so it keeps to the standard library of 3.8.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
BINDING = "llama-cpp-python"
MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
CUDA_WHEELS = (118, 121, 122, 123, 124, 125, 130, 132)
SILENCE_SECONDS = 5
DOWNLOAD_SECONDS = {False: 120, True: 1200}  # By whether it is CUDA's wheel, which is far larger.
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
        "prebuilt": had.get("prebuilt", False) and prebuilt_choice() != "off",
    }
    if had == wanted:
        return
    if not succeeds(str(venv / "bin/python"), "-m", "pip", "--version"):
        create(venv)
    if (
        had.get("cmake_args", "") != cmake_args
        or had.get("prebuilt", False) != wanted["prebuilt"]
        or not has_pinned_binding(venv)
    ):
        # Until the new build is in, the stamp must match no choice of back end.
        stamp.write_text(json.dumps({**had, "cmake_args": None}))
        wanted["prebuilt"] = install_prebuilt(venv, cmake_args)
        if not wanted["prebuilt"]:
            build_binding(venv, cmake_args)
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
    return any(venv.glob(f"lib/*/site-packages/llama_cpp_python-{pinned_version()}.dist-info"))


def pinned_version() -> str:
    pin = next(line for line in LOCK.read_text().splitlines() if line.startswith(f"{BINDING}=="))
    return pin.split("==")[1]


def prebuilt_choice() -> str:
    choice = os.environ.get("PREBUILT", "").strip() or "auto"
    if choice.lower() in ("auto", "off"):
        return choice.lower()
    if "://" not in choice:
        sys.exit(f"PREBUILT is auto, off or the address of an index, not {choice!r}.")
    return choice


def install_prebuilt(venv: Path, cmake_args: str) -> bool:
    """Install the first wheel that runs here, and return whether there was one."""
    for index, needs_gpu in wheel_sources(venv, cmake_args):
        problem = try_wheel(venv, index, needs_gpu)
        source = without_password(index) if index else "pip's own index"
        if problem is None:
            print(f"Installed a prebuilt {BINDING} from {source}.", flush=True)
            return True
        print(f"No prebuilt {BINDING} from {source} can be used: {problem}.", flush=True)
    return False


def wheel_sources(venv: Path, cmake_args: str) -> list[tuple[str | None, bool]]:
    """List the indexes to try, each with whether its wheel must find a GPU. None is pip's own."""
    choice, builds_cuda = prebuilt_choice(), "-DGGML_CUDA=on" in cmake_args
    if choice == "off" or os.environ.get("CMAKE_ARGS", "").strip():
        return []
    if choice != "auto":
        return [(choice, builds_cuda)]
    if has_private_index(venv):
        return [(None, builds_cuda)]
    cuda = cuda_wheel()
    sources: list[tuple[str | None, bool]] = [(f"{MAKERS_INDEX}/{cuda}", True)] if cuda else []
    if not builds_cuda:
        sources.append((f"{MAKERS_INDEX}/{'metal' if sys.platform == 'darwin' else 'cpu'}", False))
    return sources


def has_private_index(venv: Path) -> bool:
    """Return whether pip is told where packages come from, in which case no other host is asked."""
    listed = run_quietly((str(venv / "bin/python"), "-m", "pip", "config", "list"))
    places = re.findall(r"\.(?:(?:extra-)?index-url|no-index|find-links)='(.+)'", listed or "")
    is_public = re.compile(r"https://pypi\.org/simple/?").fullmatch
    return listed is None or not all(map(is_public, places))


def cuda_wheel() -> str | None:
    """Name the newest CUDA wheel that this machine's driver can run, if a GPU is to be used."""
    if os.environ.get("CUDA", "").lower() == "off" or not has_nvidia_gpu():
        return None
    driver = re.search(r"CUDA Version: (\d+)\.(\d)", output_of("nvidia-smi"))
    usable = [wheel for wheel in CUDA_WHEELS if driver and wheel <= int(driver[1] + driver[2])]
    return f"cu{usable[-1]}" if usable else None


def try_wheel(venv: Path, index: str | None, needs_gpu: bool) -> str | None:
    """Install the pinned version as a wheel and run it. Return what went wrong, if anything did."""
    python = str(venv / "bin/python")
    pip = [python, "-m", "pip", "--disable-pip-version-check", "--no-input"]
    patience = ["--timeout", str(SILENCE_SECONDS), "--retries", "0"]
    options = ["--only-binary", ":all:", "--force-reinstall", "--no-deps", "--quiet"]
    options += ["--index-url", index] if index else []
    install = [*pip, *patience, "install", *options, f"{BINDING}=={pinned_version()}"]
    if failure := failure_of(install, DOWNLOAD_SECONDS[needs_gpu]):
        is_absent = "No matching distribution" in failure
        return "it has none for this machine, or cannot be reached" if is_absent else failure
    trial = [python, str(ROOT / "scripts/try_binding.py"), *(["gpu"] if needs_gpu else [])]
    if failure := failure_of(trial, 60):
        succeeds(*pip, "uninstall", "--yes", BINDING)
        return f"it does not run here ({failure})"
    return None


def failure_of(command: list[str], seconds: float) -> str | None:
    """Run a command, and return its last complaint if it fails."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"it took over {seconds} seconds"
    if result.returncode < 0:
        return str(signal.strsignal(-result.returncode))
    complaints = result.stderr.strip().splitlines() or [f"exit {result.returncode}"]
    return complaints[-1].rstrip(".") if result.returncode else None


def without_password(address: str) -> str:
    return re.sub(r"//[^/]*@", "//", address)


def build_binding(venv: Path, cmake_args: str) -> None:
    require_compiler()
    print(
        f"Building {BINDING}{f' with {cmake_args}' if cmake_args else ''}. "
        "This takes about 3 minutes on two cores, and longer for a GPU. "
        "It happens once: pip keeps the wheel.",
        flush=True,
    )
    # pip's cache of wheels ignores CMAKE_ARGS, so each other build gets a cache of its own.
    cache = output_of(str(venv / "bin/python"), "-m", "pip", "cache", "dir").strip()
    own = ["--cache-dir", f"{cache}/structgen-{digest(cmake_args)}"] if cache and cmake_args else []
    options = [*own, "--no-binary", BINDING, "--force-reinstall", "--no-deps"]
    # CMAKE_ARGS is split at spaces, which the checkout's own path may have.
    with tempfile.TemporaryDirectory() as scratch:
        lean = shutil.copy(ROOT / "scripts/lean.cmake", scratch)
        arguments = f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={lean} {cmake_args}".strip()
        pip_install(venv, *options, BINDING, CMAKE_ARGS=arguments)
    if not cmake_args and any(venv.glob("lib/*/site-packages/llama_cpp/lib/libggml-cuda*")):
        build_binding(venv, "-DGGML_CUDA=off")  # The shared cache held somebody's CUDA build.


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
