import pytest

from tests.batch.scripted import ScriptedBatch


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def scripted(tmp_path):
    return ScriptedBatch(tmp_path)
