from contextlib import closing

import pytest

from tests.support.review import Desk, chromium, watched_tab


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def desk(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with watched_tab(browser) as tab, closing(Desk(tmp_path, tab)) as desk:
        yield desk


@pytest.fixture(params=["served", "portable"])
def either(desk, request):
    desk.portable = request.param == "portable"
    return desk
