import runpy

import pytest
import requests
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth import get_user

from arena.accounts.invitations import invite
from arena.accounts.models import Invitation, User
from arena.settings import accounts as account_settings
from tests.arena.accounts.provider import CLIENT_ID, CLIENT_SECRET, Provider


@pytest.fixture
def provider(db, settings, monkeypatch):
    with Provider() as server:
        monkeypatch.setenv("RINGSIDE_OIDC_URL", server.url)
        monkeypatch.setenv("RINGSIDE_OIDC_CLIENT_ID", CLIENT_ID)
        monkeypatch.setenv("RINGSIDE_OIDC_CLIENT_SECRET", CLIENT_SECRET)
        configured = runpy.run_path(account_settings.__file__)
        settings.SOCIALACCOUNT_PROVIDERS = configured["SOCIALACCOUNT_PROVIDERS"]
        settings.RINGSIDE_OIDC_URL = server.url
        settings.RINGSIDE_SIGNUP = "oidc"
        yield server
        server.shutdown()


def go_through_provider(client, query=""):
    there = client.post(f"/accounts/oidc/sso/login/{query}")["Location"]
    back = requests.get(there, allow_redirects=False, timeout=60).headers["Location"]
    return client.get(back, follow=True)


def sign_up(client, name="wren"):
    go_through_provider(client)
    return client.post("/accounts/oidc/signup/", {"username": name}, follow=True)


def test_a_newcomer_confirms_a_name_and_is_signed_in(provider, client):
    assert 'value="wren"' in go_through_provider(client).text
    client.post("/accounts/oidc/signup/", {"username": "wren"})
    assert get_user(client).username == "wren"


def test_only_the_subject_is_kept(provider, client):
    sign_up(client)
    client.logout()
    go_through_provider(client)
    account = SocialAccount.objects.get()
    assert (account.uid, account.extra_data, account.user.email) == ("1234", {}, "")


def test_a_member_returns_after_sign_up_has_closed(provider, client, settings):
    sign_up(client)
    client.logout()
    settings.RINGSIDE_SIGNUP = "closed"
    go_through_provider(client)
    assert get_user(client).username == "wren"


@pytest.mark.parametrize("mode", ["closed", "invitation"])
def test_the_provider_is_no_way_round_the_door(provider, client, settings, mode):
    settings.RINGSIDE_SIGNUP = mode
    assert "Ask an operator" in go_through_provider(client).text
    client.post("/accounts/oidc/signup/", {"username": "wren"})
    assert not User.objects.exists()


def test_an_invitation_is_spent_through_the_provider(provider, client, settings, operator):
    settings.RINGSIDE_SIGNUP = "invitation"
    client.get(invite(note="", actor=operator)[1])
    sign_up(client)
    assert get_user(client).username == "wren"
    assert not Invitation.objects.exists()


def test_a_matching_name_does_not_open_an_account(provider, client):
    User.objects.create_user("wren", email="wren@example.org")
    assert "already exists" in sign_up(client).text
    assert get_user(client).is_anonymous


def test_an_account_can_be_connected(provider, client, developer):
    client.force_login(developer)
    assert "connected to" in go_through_provider(client, "?process=connect").text
    assert SocialAccount.objects.get().user == developer


def test_a_token_for_another_client_is_refused(provider, client):
    provider.audience = "another"
    assert "did not work" in go_through_provider(client).text


def test_a_provider_that_is_down_gets_a_page(provider, client):
    provider.is_broken = True
    response = client.post("/accounts/oidc/sso/login/")
    assert (response.status_code, "Try again" in response.text) == (502, True)
