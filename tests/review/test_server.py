"""Who may ask the review server, and for what. Each request goes to a server started here."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from structgen import serve_review
from structgen.errors import UsageError
from tests.review.invoices import SCHEMA, THREE
from tests.support.review import Desk, structgen

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("served"), None)
    desk.answer(SCHEMA, THREE)
    return desk


@pytest.fixture(scope="module")
def server(batch):
    with serve_review(batch.output) as started:
        yield started


def ask(server, path, body=None, headers=None, method=None):
    """A path that does not start with a slash is below the secret."""
    address = urlsplit(server.url)
    whole = path if path.startswith("/") else address.path + path
    with closing(HTTPConnection(address.netloc)) as connection:
        connection.request(
            method or ("GET" if body is None else "POST"), whole, body, headers or {}
        )
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def first_document(server):
    row = json.loads(ask(server, "changes/0")[1])["rows"][0]
    return json.loads(ask(server, f"documents/{row['id']}")[1])


def test_it_listens_on_loopback_alone_with_a_new_secret_each_time(server, batch):
    assert server._http.socket.getsockname()[0] == "127.0.0.1"
    assert server._http.socket.family == socket.AF_INET
    with serve_review(batch.output) as other:
        secret = urlsplit(other.url).path
        assert len(secret) > 32
        assert (ask(other, secret)[0], ask(server, secret)[0]) == (200, 403)


@pytest.mark.parametrize("path", ["/", "//", "/changes/0", "/x/changes/0", "/%E2%82%AC/"])
def test_nothing_is_given_without_the_secret(server, path):
    status, text, headers = ask(server, path)
    assert (status, headers["Location"]) == (403, None)
    assert urlsplit(server.url).path.strip("/") not in text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "books.example"},
        {"Host": "127.0.0.1.books.example"},
        {"Origin": "http://books.example"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_other_hosts_and_origins_are_refused_though_they_have_the_secret(server, headers):
    doc = first_document(server)
    marked = json.dumps({"stamp": doc["stamp"], "review": {**doc["review"], "status": "marked"}})
    assert ask(server, "changes/0", headers=headers)[0] == 403
    assert ask(server, f"documents/{doc['id']}", marked, JSON | headers)[0] == 403
    assert first_document(server)["review"]["status"] is None


@pytest.mark.parametrize(
    "path",
    [
        "out.csv",
        "../out.csv.structgen",
        "in/a.txt",
        "documents/a.txt",
        "documents/..%2Fout.csv/pages/1",
        "static/app.js",
        "changes/-1",
    ],
)
def test_no_address_names_a_file(server, path):
    assert ask(server, path)[0] == 404


def test_malformed_messages_are_refused_and_change_nothing(server):
    doc = first_document(server)
    address = f"documents/{doc['id']}"

    def saying(review):
        return json.dumps({"stamp": doc["stamp"], "review": review})

    assert ask(server, address, saying(doc["review"]), {"Content-Type": "text/plain"})[0] == 415
    assert ask(server, address, "", JSON | {"Content-Length": str(1 << 30)})[0] == 413
    assert [ask(server, address, body, JSON)[0] for body in ("{", "[]", "{}")] == [400] * 3
    for review in (None, {"status": "done"}, {"status": "marked", "value": {"type": "object"}}):
        assert ask(server, address, saying(review), JSON)[0] == 422
    assert ask(server, "search", '{"terms": [1]}', JSON)[0] == 422
    assert ask(server, address, method="DELETE")[0] == 501
    assert first_document(server)["stamp"] == doc["stamp"]


def test_the_page_may_not_be_framed_cached_or_read_from_elsewhere(server):
    _, page, headers = ask(server, "")
    assert "default-src 'none'" in page
    assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert (headers["Cache-Control"], headers["Access-Control-Allow-Origin"]) == ("no-store", None)


def test_the_address_that_is_handed_to_the_browser_works_once(server):
    ticket = urlsplit(server.single_use_url()).path
    status, _, headers = ask(server, ticket)
    assert (status, headers["Location"]) == (303, urlsplit(server.url).path)
    assert ask(server, ticket)[0] == 403


def test_the_options_of_a_portable_page_need_one(batch):
    with pytest.raises(UsageError, match="--output"):
        structgen("review", batch.output, "--pictures", 5)
