import pytest

from tests.arena.submissions.factories import make_submission


@pytest.fixture
def owner(client, developer):
    """The browser of the developer who owns `alpha`."""
    client.force_login(developer)
    return client


@pytest.fixture
def alpha(developer):
    return make_submission("alpha", owner=developer, api_key="a-secret-key")
