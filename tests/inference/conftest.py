import pytest

from inference.chat.api import quirks_of
from tests.scripted_server import ScriptedServer


@pytest.fixture
def server():
    quirks_of.cache_clear()
    with ScriptedServer() as scripted:
        yield scripted
