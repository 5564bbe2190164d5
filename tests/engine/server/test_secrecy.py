"""The key goes to the server that was named, and nowhere else."""

import pytest

from structgen import Model, Task
from structgen.engine.server.address import ServerAddress
from structgen.errors import ModelError, UsageError
from tests.support.mock_server import Raw, error

KEY = "test-key/0123456789abcdef"


@pytest.fixture(autouse=True)
def key(no_key_of_the_users, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_API_KEY", f"{KEY}\n")


@pytest.mark.parametrize(
    ("typed", "base"),
    [
        ("localhost:8080", "http://localhost:8080/v1"),
        (" http://Box.test:8080/ ", "http://box.test:8080/v1"),
        ("https://box.test/api/v1/chat/completions?token=abc", "https://box.test/api/v1"),
        ("http://[::1]:8080/v1/", "http://[::1]:8080/v1"),
    ],
)
def test_an_address_is_taken_as_people_type_it(typed, base):
    assert ServerAddress.parse(typed).base == base


@pytest.mark.parametrize(
    "typed", ["", "ftp://box.test", "box.test:hunter2", "http://[::1", "http://me:hunter2@box.test"]
)
def test_a_bad_address_is_refused_and_not_repeated(typed):
    with pytest.raises(UsageError) as caught:
        ServerAddress.parse(typed)
    assert "hunter2" not in str(caught.value)


def test_a_key_that_cannot_be_sent_is_refused_and_not_repeated():
    with pytest.raises(UsageError) as caught:
        ServerAddress.parse("localhost", "hunter2\nhunter2")
    assert "hunter2" not in str(caught.value)


def test_the_key_is_sent_as_a_bearer_token(serve):
    server = serve("prompt")
    with Model.connect(server.url) as model:
        model.run(Task(), "a")
    assert {headers["Authorization"] for _, headers, _ in server.seen} == {f"Bearer {KEY}"}


def test_a_redirect_is_not_followed(serve, connect):
    other = serve("prompt")
    server = serve(
        "prompt", Raw(307, headers={"Location": f"{other.url}/chat/completions?k={KEY}"})
    )
    with pytest.raises(ModelError, match="redirects to") as caught:
        connect(server).run(Task(), "a")
    assert not other.seen
    assert KEY not in str(caught.value)


def test_plain_http_goes_through_no_proxy(serve, connect, monkeypatch):
    proxy = serve("prompt")
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert connect(serve("prompt", "ok")).run(Task(), "a").value == "ok"
    assert not proxy.seen


def test_a_server_that_repeats_the_key_gets_it_into_no_file_and_no_log(serve, cli, tmp_path):
    (tmp_path / "notes.txt").write_text("a\nb\nc\n")
    server = serve(
        "prompt",
        error(503, f"Busy, {KEY}."),
        error(400, f"{'x' * 380} {KEY} \x1b[2J"),
        f"Your key is {KEY}.",
        error(400, "Bad request to ?token=query-secret"),
    )
    result = cli(
        *("batch", "notes.txt", "--lines", "--parallel", 1, "--verbose", "--output", "out.csv"),
        *("--server", f"{server.url}?token=query-secret"),
        cwd=tmp_path,
    )
    assert (result.returncode, "Busy, ***" in result.stderr) == (1, True)
    assert all(path.endswith("?token=query-secret") for path, _, _ in server.seen)
    kept = b"".join(path.read_bytes() for path in tmp_path.iterdir()).decode(errors="replace")
    for secret in (KEY[:8], "query-secret", "\x1b[2J"):
        assert secret not in result.stdout + result.stderr + kept
