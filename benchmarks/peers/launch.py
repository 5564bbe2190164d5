"""Starts a llama-server on a free port of this machine. The tests use it too."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

DIRECT = build_opener(ProxyHandler({}))

_HOST = "127.0.0.1"


@contextmanager
def launched(program: str, options: Sequence[str]) -> Iterator[str]:
    """Its address, once its model is loaded."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command, url = (
        [program, *options, "--host", _HOST, "--port", str(port)],
        f"http://{_HOST}:{port}",
    )
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            while not _is_ready(url):
                if server.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(
                        f"llama-server ended:\n{log.read().decode(errors='replace')}"
                    )
                time.sleep(0.01)
            yield url
        finally:
            server.kill()


def _is_ready(url: str) -> bool:
    try:
        with DIRECT.open(f"{url}/health"):
            return True
    except OSError:
        return False
