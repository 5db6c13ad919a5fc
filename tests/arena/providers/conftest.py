import pytest

from arena.providers.saving import create_provider
from tests.arena.submissions.conftest import home, submit, workers  # noqa: F401
from tests.scripted_providers import KEY, scripted_provider


@pytest.fixture
def openai():
    with scripted_provider("openai") as server:
        yield server


@pytest.fixture
def provider(openai, db):
    fields = {"name": "work", "preset": "openai", "base_url": openai.base_url, "api_key": KEY}
    return create_provider(fields, actor=None)
