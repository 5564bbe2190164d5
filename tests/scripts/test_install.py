"""scripts/install.py: its decisions on a machine of shell scripts, and real wheels on loopback."""

import os
import runpy
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution, version
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/install.py"
SITE = "venv/lib/python3/site-packages"
# Stands in for pip, whose real work here is a build of many minutes.
PYTHON = f"""
case "$*" in
*"cache dir") echo /cache ;;
*"config list") echo "$PIP_SAYS" ;;
*"--only-binary"*)
    echo "fetch $*" >> calls
    case "$*" in *"${{WHEEL_AT:-nowhere}}"*) ;; *) exit 1 ;; esac
    mkdir -p {SITE}/llama_cpp_python-$PINNED.dist-info ;;
*try_binding.py*) [ -z "$WHEEL_DIES" ] || kill -ILL $$ ;;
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
        self.add("bin/nvidia-smi", "echo 'GPU 0: NVIDIA H100, CUDA Version: 12.8'")

    def install(self, *extras, **variables):
        """Sets `fetches`, `builds` and `installs` to the calls of pip that it made."""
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
        self.fetches = [line for line in lines if line.startswith("fetch")]
        self.builds = [line for line in lines if line.startswith("build")]
        self.installs = [line for line in lines if line.startswith("install")]
        return result


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_long_build_is_announced_and_done_once(machine):
    assert "minutes on two cores" in machine.install().stdout
    assert (len(machine.builds), len(machine.installs)) == (1, 1)
    assert "-DCMAKE_PROJECT_llama.cpp_INCLUDE=" in machine.builds[0]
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
    assert machine.builds[-1].endswith(" -DGGML_CUDA=off")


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


def test_a_wheel_that_runs_needs_no_compiler_and_is_kept_until_a_build_is_asked_for(machine):
    (machine.root / "bin/c++").unlink()
    assert "Installed a prebuilt" in machine.install(WHEEL_AT="/whl/").stdout
    assert machine.fetches[0].endswith(f"llama-cpp-python=={version('llama-cpp-python')}")
    assert (machine.builds, len(machine.installs)) == ([], 1)
    assert machine.install().stdout == ""
    machine.add("bin/c++")
    machine.install(PREBUILT="off")
    assert (machine.fetches, len(machine.builds)) == ([], 1)
    assert machine.install(WHEEL_AT="/whl/").stdout == ""


def test_a_wheel_that_dies_in_its_trial_is_named_and_built_instead(machine):
    said = machine.install(WHEEL_AT="/whl/", WHEEL_DIES="1").stdout
    assert "does not run here (Illegal instruction" in said
    assert len(machine.builds) == 1


@pytest.mark.parametrize(
    "setting",
    [
        "global.index-url='https://mirror.example/simple'",
        ":env:.extra-index-url='https://mirror.example/simple'",
        "install.no-index='true'",
    ],
)
def test_with_a_private_index_no_other_host_is_named(machine, setting):
    machine.install(PIP_SAYS=setting)
    (fetch,) = machine.fetches
    assert "://" not in fetch + machine.builds[0]


def test_a_gpu_gets_the_newest_wheel_for_its_driver_and_never_the_cpus_if_it_can_build(machine):
    machine.add_cuda()
    machine.install()
    (fetch,) = machine.fetches
    assert "/whl/cu125 " in fetch


def test_options_for_the_build_mean_a_build(machine):
    machine.install(WHEEL_AT="/whl/", CMAKE_ARGS="-DGGML_VULKAN=on")
    assert (machine.fetches, len(machine.builds)) == ([], 1)


# It makes the two settings as the binding and ggml do, without their minutes of compiling.
PROJECT = """
cmake_minimum_required(VERSION 3.21)
set(LLAMA_BUILD_COMMON ON CACHE BOOL "" FORCE)
project(llama.cpp LANGUAGES NONE)
option(LLAMA_BUILD_COMMON "" ON)
message(STATUS "common=${LLAMA_BUILD_COMMON} epoch=$ENV{SOURCE_DATE_EPOCH}.")
"""


@pytest.mark.skipif(not shutil.which("cmake"), reason="It needs cmake.")
def test_the_build_leaves_out_the_unused_half_and_keeps_its_vector_instructions(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    lean = f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={SCRIPT.with_name('lean.cmake')}"
    said = subprocess.check_output(
        ["cmake", "-S", tmp_path, "-B", tmp_path / "build", lean],
        env={**os.environ, "SOURCE_DATE_EPOCH": "1"},
        text=True,
    )
    assert "common=OFF epoch=." in said


@pytest.fixture(scope="module")
def installer():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.fixture(scope="module")
def venv(tmp_path_factory, installer):
    """A real environment that has nothing but a link to this one's pip."""
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "pip").symlink_to(distribution("pip").locate_file("pip"))
    return folder


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The folder of the binding's files on an index on loopback, the only one that pip knows."""
    for variable in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(variable)
    for variable, value in {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1"}.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.delenv("CMAKE_ARGS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("PREBUILT", f"http://me:secret@127.0.0.1:{server.server_port}")
        (tmp_path / "llama-cpp-python").mkdir()
        yield tmp_path / "llama-cpp-python"
        server.shutdown()


def publish(index, *, without=None):
    """Pack the binding that was built for this machine into a wheel again."""
    binding = distribution("llama-cpp-python")
    name = f"llama_cpp_python-{binding.version}-py3-none-any.whl"
    with zipfile.ZipFile(index / name, "w") as wheel:
        for file in binding.files:
            is_wanted = file.parts[0].startswith("llama_cpp") and file.suffix != ".pyc"
            if is_wanted and not (without and without in file.name):
                wheel.write(file.locate(), file)


def test_a_real_wheel_is_fetched_and_run(installer, venv, index, capsys):
    publish(index)
    assert installer.install_prebuilt(venv, "")
    assert installer.has_pinned_binding(venv)
    assert "secret" not in capsys.readouterr().out


def test_a_real_wheel_that_cannot_read_images_is_removed_again(installer, venv, index, capsys):
    publish(index, without="libmtmd")
    assert not installer.install_prebuilt(venv, "")
    assert "libmtmd" in capsys.readouterr().out
    assert not installer.has_pinned_binding(venv)


def test_a_real_index_with_only_the_source_builds_nothing(installer, venv, index, capsys):
    (index / f"llama_cpp_python-{version('llama-cpp-python')}.tar.gz").write_bytes(b"")
    assert not installer.install_prebuilt(venv, "")
    assert "none for this machine" in capsys.readouterr().out
