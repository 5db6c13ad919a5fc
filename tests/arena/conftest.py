"""One cast for every test of the site: a developer, a rival and an operator."""

import pytest
from django.db import close_old_connections
from rest_framework.test import APIClient

from arena.accounts.models import User
from arena.accounts.tokens import create_token
from arena.core.rate_limits import forget_rate_limits
from tests.scripted_server import ScriptedServer


@pytest.fixture(autouse=True)
def fresh_rate_limits():
    forget_rate_limits()


def _commits(request):
    marker = request.node.get_closest_marker("django_db")
    return "transactional_db" in request.fixturenames or (marker and marker.kwargs)


@pytest.fixture(autouse=True)
def connections_go_back_to_the_pool(request, monkeypatch):
    """Channels' test clients keep every connection open, until PostgreSQL's pool has none left."""
    if _commits(request):
        monkeypatch.setattr("channels.testing.application.no_op", close_old_connections)


@pytest.fixture(autouse=True)
def no_renewal_of_uncommitted_leases(request, monkeypatch):
    """The renewing thread cannot see into a test's transaction, and would take a lease for lost."""
    if not _commits(request):
        monkeypatch.setattr("arena.core.leases._renew_all", lambda renew, leases: None)


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def developer(db):
    return User.objects.create_user("developer")


@pytest.fixture
def rival(db):
    return User.objects.create_user("rival")


@pytest.fixture
def operator(db):
    return User.objects.create_superuser("operator")


@pytest.fixture
def api(db):
    """`api(user)` is a client with that user's token; `api()` is a stranger."""

    def client_of(user=None):
        client = APIClient()
        if user is not None:
            token = create_token(user, name="test", actor=user)
            client.credentials(HTTP_AUTHORIZATION=f"Bearer {token}")
        return client

    return client_of
