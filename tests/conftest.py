import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

from structgen.models.resolve import resolve
from tests.support.hybrid import write_hybrid

# A shell starts a background job with Ctrl-C ignored, which our commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("STRUCTGEN_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip here: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_prompt_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRUCTGEN_PROMPT_CACHE", str(tmp_path_factory.mktemp("prompts")))
        patch.delenv("STRUCTGEN_MODEL", raising=False)
        yield


@pytest.fixture(scope="session")
def tiny():
    # With no type named, it would be whichever one a batch on this machine had made first.
    return resolve("tiny:Q8_0", offline=False).path


@pytest.fixture(scope="session")
def hybrid(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "hybrid.gguf"
    write_hybrid(path)
    return path


@pytest.fixture(scope="session")
def cli():
    """Runs the real command. `stdin` is text or bytes; without it, stdin is /dev/null."""

    def run(*arguments, stdin=None, env=None, cwd=None):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        result = subprocess.run(
            [sys.executable, "-m", "structgen", *map(str, arguments)],
            **({"stdin": subprocess.DEVNULL} if data is None else {"input": data}),
            capture_output=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            timeout=600,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    return run
