import pytest
from django.contrib import admin
from django.contrib.auth import get_user
from django.contrib.auth.models import Group
from django.contrib.auth.views import redirect_to_login
from django.test import Client
from django.utils import timezone

from arena.accounts import invitations
from arena.accounts.models import Invitation, User
from arena.accounts.tokens import digest_of
from arena.accounts.users import issue_password_link, update_account
from arena.core.admin import ReadOnlyAdmin
from arena.core.errors import Forbidden

pytestmark = pytest.mark.django_db
PASSWORD = "a-long-walk-at-low-tide"


@pytest.fixture
def link(operator):
    return invitations.invite(note="", actor=operator)[1]


def sign_up(client, name="wren", password=PASSWORD):
    form = {"username": name, "password1": password, "password2": password}
    return client.post("/accounts/signup/", form)


def sign_in(client, name="wren", password=PASSWORD, **extra):
    return client.post("/accounts/login/", {"login": name, "password": password}, **extra)


def test_by_default_a_stranger_is_told_whom_to_ask(client, settings):
    settings.RINGSIDE_CONTACT = "arena@example.org"
    assert "mailto:arena@example.org" in sign_up(client).text
    assert not User.objects.exists()


def test_open_sign_up_makes_a_developer(client, settings):
    settings.RINGSIDE_SIGNUP = "open"
    sign_up(client)
    assert (get_user(client).username, get_user(client).is_operator) == ("wren", False)


@pytest.mark.parametrize("name", ["DEVELOPER", "admin", "demo", "wrеn", "..", "(ringside)", "a\0"])
def test_a_name_that_could_mislead_is_refused(client, settings, developer, name):
    settings.RINGSIDE_SIGNUP = "open"
    assert "username" in sign_up(client, name).context["form"].errors


def test_a_weak_password_does_not_spend_the_invitation(client, link):
    client.get(link)
    assert "too common" in sign_up(client, password="1234567890").text
    assert Invitation.objects.exists()


def test_an_invitation_admits_one_of_two_who_opened_it(link):
    first, second = Client(), Client()
    first.get(link)
    second.get(link)
    sign_up(first, "first")
    sign_up(second, "second")
    assert (get_user(first).is_authenticated, get_user(second).is_authenticated) == (True, False)


def test_an_invitation_is_checked_again_as_the_account_is_saved(link):
    digest = digest_of(link.split("/")[-2])
    invitations.sign_up(User(username="first"), digest, through_provider=False)
    with pytest.raises(Forbidden):
        invitations.sign_up(User(username="second"), digest, through_provider=False)


def test_an_expired_invitation_says_so(client, link):
    Invitation.objects.update(expires_at=timezone.now())
    assert "no longer works" in client.get(link).text


def test_a_closed_door_ignores_invitations(client, link, settings):
    settings.RINGSIDE_SIGNUP = "closed"
    client.get(link)
    assert "Sign-up is closed" in sign_up(client).text


def test_guesses_at_one_account_are_limited_from_any_address(client):
    User.objects.create_user("wren", password=PASSWORD)
    for number in range(10):
        sign_in(client, "Wren", "guess", REMOTE_ADDR=f"192.0.2.{number}")
    response = sign_in(client)
    assert (response.status_code, "Retry-After" in response) == (429, True)


def test_guesses_from_one_address_are_limited_whatever_it_claims(client, settings):
    settings.RINGSIDE_SIGN_IN_ADDRESS_RATE = "2/hour"
    tries = [sign_in(client, f"n{n}", HTTP_X_FORWARDED_FOR=f"192.0.2.{n}") for n in range(3)]
    assert [response.status_code for response in tries] == [200, 200, 429]


def test_the_addresses_of_one_ipv6_subscriber_share_a_limit(client, settings):
    settings.RINGSIDE_SIGN_IN_ADDRESS_RATE = "1/hour"
    addresses = ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"]
    tries = [sign_in(client, REMOTE_ADDR=address) for address in addresses]
    assert [response.status_code for response in tries] == [200, 429, 200]


def test_a_switched_off_account_is_told_so(client):
    User.objects.create_user("wren", password=PASSWORD, is_active=False)
    assert "switched off" in sign_in(client, follow=True).text
    assert get_user(client).is_anonymous


def test_a_password_link_works_once(client, developer):
    link = issue_password_link(developer, actor=None)
    client.post(client.get(link).url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert sign_in(Client(), "developer").url == "/me/"
    assert "has been used" in Client().get(link, follow=True).text


def test_a_password_link_dies_with_its_account(client, developer):
    link = issue_password_link(developer, actor=None)
    update_account(developer, is_active=False, actor=None)
    assert "has been used" in client.get(link, follow=True).text


def test_a_password_can_be_changed(client):
    client.force_login(User.objects.create_user("wren", password="before"))
    form = {"oldpassword": "before", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post("/accounts/password/change/", form).url == "/me/"
    assert User.objects.get().check_password(PASSWORD)


def test_the_admin_takes_no_password_itself(client):
    User.objects.create_superuser("wren", password=PASSWORD)
    response = client.post("/admin/login/", {"username": "wren", "password": PASSWORD})
    assert response.url.startswith("/accounts/login/")
    assert get_user(client).is_anonymous


def test_the_admin_shows_no_password_hash(client, operator):
    user = User.objects.create_user("wren", password=PASSWORD)
    client.force_login(operator)
    page = client.get(f"/admin/accounts/user/{user.pk}/change/").text
    assert "wren" in page
    assert user.password not in page


def test_the_admin_can_change_no_account():
    pages = admin.site._registry
    about_accounts = [m for m in pages if m in (User, Group) or "allauth" in m.__module__]
    assert set(about_accounts) == {User, Group}
    assert all(isinstance(pages[model], ReadOnlyAdmin) for model in about_accounts)


@pytest.mark.parametrize("path", ["/", "/leaderboard/", "/submit/", "/api/docs/", "/healthz-not"])
def test_a_private_arena_asks_for_sign_in(client, settings, path):
    settings.RINGSIDE_REQUIRE_SIGN_IN = True
    assert client.get(path).url == f"/accounts/login/?next={path}"


@pytest.mark.parametrize(
    ("path", "status"), [("/accounts/login/", 200), ("/api/v1/submissions/", 401)]
)
def test_a_private_arena_leaves_its_doors_to_guard_themselves(client, settings, path, status):
    settings.RINGSIDE_REQUIRE_SIGN_IN = True
    assert client.get(path).status_code == status


def test_a_private_arena_opens_to_members(client, settings, developer):
    settings.RINGSIDE_REQUIRE_SIGN_IN = True
    client.force_login(developer)
    assert client.get("/submit/").status_code == 200


def test_a_live_page_goes_to_sign_in_as_a_whole(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/me/"}
    response = client.post("/me/tokens/", headers=headers)
    assert response["HX-Redirect"] == "/accounts/login/?next=/me/"


@pytest.mark.parametrize(
    ("referrer", "page"),
    [
        ("http://testserver/submissions/wren_v1/?tab=details", "/submissions/wren_v1/?tab=details"),
        ("https://elsewhere.example/", "/me/"),
        ("", "/me/"),
    ],
)
def test_a_form_sent_while_signed_out_leads_back_to_its_page(client, db, referrer, page):
    response = client.post("/lifecycle/wren_v1/", headers={"Referer": referrer})
    assert response.url == redirect_to_login(page).url
