import pytest

from ratings.formats import read_votes
from tests.ratings.formats.samples import json_lines


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Writes text, bytes or a list of rows to a file whose name tells nothing."""
    path = tmp_path_factory.mktemp("formats") / "votes"

    def save(content):
        if isinstance(content, list):
            content = json_lines(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(save):
    return lambda content, **options: list(read_votes(save(content), name="votes", **options))
