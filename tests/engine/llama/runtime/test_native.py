"""Signals, aborts and exits, each in a process of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

from structgen.engine.llama.runtime import native
from structgen.engine.llama.runtime.native import lib
from structgen.engine.llama.runtime.weights import Weights


def run_python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("line", ["llama_model_loader", "llama_context"])
def test_a_signal_inside_the_log_callback_ends_the_command(hybrid, number, line):
    result = run_python(
        f"""
        import logging, signal
        from structgen.cli.main import main

        class Interrupting(logging.Handler):
            def emit(self, record):
                if record.getMessage().startswith({line!r}):
                    log.removeHandler(self)
                    signal.raise_signal({int(number)})

        signal.signal(signal.SIGINT, signal.default_int_handler)
        log = logging.getLogger("structgen.llama")
        log.propagate = False
        log.setLevel(logging.DEBUG)
        log.addHandler(Interrupting())
        main()
        """,
        *("-m", hybrid, "--regex", "[ab]", "Hi"),
    )
    assert (result.returncode, result.stdout) == (128 + number, "")
    assert "Traceback" not in result.stderr


def test_an_interrupted_load_stops_early_and_restores_the_hook(hybrid, monkeypatch):
    load, handles, hook = lib.llama_model_load_from_file, [], sys.unraisablehook

    def interrupt(level):
        raise KeyboardInterrupt

    monkeypatch.setattr(native._log, "isEnabledFor", interrupt)
    monkeypatch.setattr(lib, "llama_model_load_from_file", lambda *a: handles.append(load(*a)))
    with pytest.raises(KeyboardInterrupt):
        Weights(hybrid)
    assert handles == [None]
    assert sys.unraisablehook is hook


def test_an_abort_gives_its_cause_and_the_cure():
    result = run_python(
        """
        import ctypes, resource
        from structgen.engine.llama.runtime import native

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with native.call():  # These are the calls of ggml_cuda_error.
            native.lib._lib.ggml_log_internal(4, b"CUDA error: out of memory")
            native.lib._lib.ggml_abort(b"ggml-cuda.cu", 119, b"CUDA error")
        """
    )
    assert result.returncode == -signal.SIGABRT
    assert "out of memory" in result.stderr
    assert "Lower `gpu_layers` or `parallel`" in result.stderr


def test_a_model_that_is_left_open_is_freed_before_the_process_exits(hybrid):
    result = run_python(
        """
        import sys
        from structgen import Constraint, Model, Task
        from structgen.engine.llama.runtime.native import lib

        for name in ("llama_free", "llama_model_free"):
            real = getattr(lib, name)
            setattr(lib, name, lambda handle, name=name, real=real: print(name) or real(handle))
        Model.load(sys.argv[1], threads=1).run(Task(Constraint.from_regex("[ab]")), "Hi")
        """,
        hybrid,
    )
    assert (result.returncode, result.stdout.split()) == (0, ["llama_free", "llama_model_free"])
