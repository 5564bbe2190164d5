"""Looks into a batch that is still running."""

import contextlib
import time

import pytest

from structgen.batch.store.results import Results
from structgen.errors import StructgenError

PATIENCE_SECONDS = 300


def finished(output):
    with Results(output) as results:
        return {record.source: record.value for record in results.records()}


def wait_for_results(process, output, count):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(StructgenError):
            if len(finished(output)) >= count:
                return
        time.sleep(0.05)
    process.kill()
    pytest.fail(process.stderr.read())
