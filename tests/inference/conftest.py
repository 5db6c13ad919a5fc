import pytest

from inference.api import habits_of
from tests.scripted_server import ScriptedServer


@pytest.fixture
def server():
    habits_of.cache_clear()
    with ScriptedServer() as scripted:
        yield scripted
