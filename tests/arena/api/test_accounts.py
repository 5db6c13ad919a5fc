import pytest

from arena.accounts.models import Invitation
from arena.core.models import AuditEntry


def test_a_token_tells_whose_it_is(api, developer):
    assert api(developer).get("/api/v1/me/").json()["username"] == "developer"


@pytest.mark.parametrize(
    ("method", "route"),
    [
        ("get", "accounts/"),
        ("patch", "accounts/developer/"),
        ("post", "accounts/developer/password-link/"),
        ("post", "invitations/"),
        ("delete", "invitations/1/"),
    ],
)
def test_accounts_are_for_operators(api, developer, method, route):
    assert getattr(api(developer), method)(f"/api/v1/{route}").status_code == 403


def test_accounts_are_listed(api, operator, developer):
    rows = api(operator).get("/api/v1/accounts/").json()["results"]
    assert {row["username"]: row["is_operator"] for row in rows} == {
        "operator": True,
        "developer": False,
    }


def test_a_promotion_is_recorded_once(api, operator, developer):
    for _ in range(2):
        api(operator).patch("/api/v1/accounts/developer/", {"is_operator": True})
    assert api(developer).get("/api/v1/accounts/").status_code == 200
    assert AuditEntry.objects.filter(action="make operator", actor="operator").count() == 1


def test_switching_off_stops_tokens(api, operator, developer):
    client = api(developer)
    api(operator).patch("/api/v1/accounts/developer/", {"is_active": False})
    assert client.get("/api/v1/me/").status_code == 401


@pytest.mark.parametrize("field", ["is_operator", "is_active"])
def test_the_last_operator_stays(api, operator, field):
    assert api(operator).patch("/api/v1/accounts/operator/", {field: False}).status_code == 409


def test_a_demoted_operators_invitations_lapse(api, operator, developer):
    api(operator).post("/api/v1/invitations/", {})
    api(operator).patch("/api/v1/accounts/developer/", {"is_operator": True})
    api(developer).patch("/api/v1/accounts/operator/", {"is_operator": False})
    assert not Invitation.objects.exists()


def test_an_invitation_is_shown_once_and_can_be_withdrawn(api, operator, client):
    made = api(operator).post("/api/v1/invitations/", {"note": "A colleague"}).json()
    url = made.pop("url")
    assert api(operator).get("/api/v1/invitations/").json()["results"] == [made]
    assert client.get(url).url == "/accounts/signup/"
    api(operator).delete(f"/api/v1/invitations/{made['id']}/")
    assert client.get(url).status_code == 404


def test_links_use_the_public_address(api, operator, developer, settings):
    settings.RINGSIDE_PUBLIC_URL = "https://arena.example"
    link = api(operator).post("/api/v1/accounts/developer/password-link/").json()["url"]
    assert link.startswith("https://arena.example/accounts/password/link/")
