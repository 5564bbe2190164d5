"""The decisions of scripts/install.py, on a machine made of small shell scripts."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts/install.py"
SITE = "venv/lib/python3/site-packages"
# Stands in for pip, whose real work here is a build of many minutes.
PYTHON = f"""
case "$*" in
*"cache dir") echo /cache ;;
*" install "*llama-cpp-python)
    echo "build $* CMAKE_ARGS=$CMAKE_ARGS" >> calls
    [ -z "$BUILD_FAILS" ] || exit 1
    mkdir -p {SITE}/llama_cpp_python-$PINNED.dist-info ;;
*" install "*) echo "install $*" >> calls ;;
esac
"""


class Machine:
    def __init__(self, root):
        self.root = root
        self.add("venv/bin/python", PYTHON)
        self.add("bin/cc")
        self.add("bin/c++")
        (root / "bin/mkdir").symlink_to(shutil.which("mkdir"))

    def add(self, program, body=""):
        path = self.root / program
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def add_cuda(self):
        self.add("cuda/bin/nvcc")
        self.add("bin/nvidia-smi", "echo 'GPU 0: NVIDIA H100'")

    def install(self, *extras, **variables):
        """Sets `builds` and `installs` to the calls of pip that it made."""
        calls = self.root / "calls"
        calls.write_text("")
        result = subprocess.run(
            [sys.executable, SCRIPT, "venv", *extras],
            cwd=self.root,
            env={
                "PATH": str(self.root / "bin"),
                "CUDA_HOME": str(self.root / "cuda"),
                "PINNED": version("llama-cpp-python"),
                **variables,
            },
            capture_output=True,
            text=True,
        )
        lines = calls.read_text().splitlines()
        self.builds = [line for line in lines if line.startswith("build")]
        self.installs = [line for line in lines if line.startswith("install")]
        return result


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_long_build_is_announced_and_done_once(machine):
    assert "about 7 minutes" in machine.install().stdout
    assert (len(machine.builds), len(machine.installs)) == (1, 1)
    assert "requirements.lock" in machine.installs[0]
    assert machine.install().stdout == ""
    assert machine.builds == machine.installs == []


def test_development_tools_are_added_without_a_build_and_then_kept(machine):
    machine.install()
    machine.install("dev")
    assert machine.builds == []
    assert machine.installs[0].endswith("[dev]")
    machine.install()
    assert machine.installs == []


@pytest.mark.parametrize(
    ("lacking", "variables", "uses_cuda"),
    [
        (None, {}, True),
        ("cuda/bin/nvcc", {}, False),
        ("bin/nvidia-smi", {}, False),
        ("bin/nvidia-smi", {"CUDA": "on"}, True),
        (None, {"CUDA": "off"}, False),
        (None, {"CMAKE_ARGS": "-DGGML_CUDA=off"}, False),
    ],
)
def test_cuda_needs_the_toolkit_and_a_gpu_unless_told(machine, lacking, variables, uses_cuda):
    machine.add_cuda()
    if lacking:
        (machine.root / lacking).unlink()
    assert machine.install(**variables).returncode == 0
    assert ("-DGGML_CUDA=on" in machine.builds[0]) == uses_cuda


def test_a_driver_that_finds_no_gpu_does_not_count(machine):
    machine.add_cuda()
    machine.add("bin/nvidia-smi", "echo 'No devices were found'; exit 6")
    machine.install()
    assert "CUDA" not in machine.builds[0]


def test_each_back_end_is_built_anew_in_a_wheel_cache_of_its_own(machine):
    machine.add_cuda()
    caches = []
    for choice in ({}, {"CUDA": "off"}, {"CUDA": "off", "CMAKE_ARGS": "-DGGML_VULKAN=on"}, {}):
        machine.install(**choice)
        (build,) = machine.builds
        assert "--force-reinstall" in build
        caches.append(build.partition("--cache-dir ")[2].partition(" ")[0])
    assert caches[0] == caches[3]
    assert len(set(caches)) == 3


def test_a_cuda_wheel_out_of_pips_shared_cache_is_replaced(machine):
    machine.add(f"{SITE}/llama_cpp/lib/libggml-cuda.so")
    machine.install()
    assert machine.builds[-1].endswith("CMAKE_ARGS=-DGGML_CUDA=off")


def test_a_failed_build_is_tried_again(machine):
    machine.install()
    machine.add_cuda()
    assert machine.install(BUILD_FAILS="1").returncode == 1
    machine.install()
    assert len(machine.builds) == 1


def test_a_missing_compiler_is_named_with_its_package_before_any_build(machine):
    (machine.root / "bin/c++").unlink()
    machine.add("bin/dnf")
    advice = "xcode-select --install" if sys.platform == "darwin" else "dnf install gcc gcc-c++"
    result = machine.install()
    assert (result.returncode, machine.builds) == (1, [])
    assert advice in result.stderr


@pytest.mark.parametrize(("choice", "reason"), [("on", "nvcc is not found"), ("si", "on, off")])
def test_a_choice_of_cuda_that_cannot_be_met_is_an_error(machine, choice, reason):
    assert reason in machine.install(CUDA=choice).stderr
    assert machine.builds == []
