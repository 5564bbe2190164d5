import pytest

from structgen.documents.reader import DocumentReader


@pytest.fixture(scope="session")
def reader():
    with DocumentReader() as shared:
        yield shared


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(reader, save):
    """The first document of a file with this content."""
    return lambda name, content: reader.read(save(name, content), name)[0]


@pytest.fixture
def rows(reader, save):
    return lambda name, content, *columns: list(reader.rows(save(name, content), name, columns))
