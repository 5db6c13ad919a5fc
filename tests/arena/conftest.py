"""One cast for every test of the site: a developer, a rival and an operator."""

import pytest
from rest_framework.test import APIClient

from arena.accounts.models import User
from arena.accounts.tokens import create_token
from arena.core.rate_limits import forget_rate_limits


@pytest.fixture(autouse=True)
def fresh_rate_limits():
    forget_rate_limits()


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
