import pytest

from tests.support.review import Desk, chromium, watched_tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def desk(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with watched_tab(browser) as tab:
        yield Desk(tmp_path, tab)
