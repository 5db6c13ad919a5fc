import uuid

import pytest
from asgiref.sync import async_to_sync
from django.test import AsyncClient, Client

from arena.core.metrics import REQUESTS

pytestmark = pytest.mark.django_db

SYNC_ROUTE = f"/api/v1/battles/{uuid.uuid4()}/vote/"
ASYNC_ROUTE = f"/api/v1/battles/{uuid.uuid4()}/messages/"
SECURITY_HEADERS = (
    "Content-Security-Policy",
    "Cross-Origin-Opener-Policy",
    "Referrer-Policy",
    "Strict-Transport-Security",
    "X-Content-Type-Options",
    "X-Frame-Options",
)

each_kind_of_view = pytest.mark.parametrize(
    "route", [SYNC_ROUTE, ASYNC_ROUTE], ids=["sync", "async"]
)


@pytest.fixture(params=["wsgi", "asgi"])
def post(request):
    if request.param == "wsgi":
        return Client(raise_request_exception=False).post
    return async_to_sync(AsyncClient(raise_request_exception=False).post)


@each_kind_of_view
def test_the_api_sends_the_security_headers_of_a_page(post, route, client, settings):
    settings.SECURE_HSTS_SECONDS = 60
    page, answer = client.get("/accounts/login/", secure=True), post(route, secure=True)
    assert answer.status_code == 401
    assert [answer[name] for name in SECURITY_HEADERS] == [page[name] for name in SECURITY_HEADERS]


@each_kind_of_view
def test_the_api_refuses_an_unknown_host(post, route, settings):
    settings.ALLOWED_HOSTS = ["arena.example"]
    assert post(route).status_code == 400


@each_kind_of_view
def test_the_api_redirects_to_https(post, route, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert post(route)["Location"] == f"https://testserver{route}"


@each_kind_of_view
def test_a_crash_is_a_500_with_security_headers(post, route, monkeypatch):
    monkeypatch.setattr("arena.api.common.access.user_of_token", lambda token: 1 / 0)
    answer = post(route, headers={"Authorization": "Bearer any"})
    assert (answer.status_code, answer["X-Content-Type-Options"]) == (500, "nosniff")


def test_only_a_route_that_accepts_a_session_is_given_one(client):
    assert not hasattr(client.post(SYNC_ROUTE).wsgi_request, "session")
    assert hasattr(client.options("/api/v1/schema/").wsgi_request, "session")


def test_a_call_is_counted_under_its_route(post):
    counter = REQUESTS.labels("/api/v1/battles/<uuid:battle_id>/vote/", "POST", 401)
    before = counter.collect()[0].samples[0].value
    post(SYNC_ROUTE)
    assert counter.collect()[0].samples[0].value == before + 1
