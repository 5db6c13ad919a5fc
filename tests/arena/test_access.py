"""Every route, by every method, as each kind of caller. A route that is not listed here fails."""

import re

import pytest
from channels.testing import WebsocketCommunicator
from django.contrib import admin
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from arena.accounts.invitations import invite
from arena.accounts.tokens import create_token
from arena.asgi import application
from arena.battles.models import Conversation, Dispute, Report, Voter
from arena.battles.socket.consumer import websocket_urlpatterns
from arena.battles.voters import COOKIE_NAME, Product, Visitor
from arena.core.rate_limits import forget_rate_limits
from arena.evaluations.models import OutputSet, PromptSet, Run
from arena.gateway.keys import create_key
from arena.gateway.models import Key
from arena.leaderboard.imports.models import VoteImport
from arena.providers.models import Provider
from arena.studies.making.creation import Draft, create_study
from arena.training.models import Training
from tests.arena.battles.factories import make_battle, make_character, make_vote, make_voter
from tests.arena.studies.factories import outputs
from tests.arena.submissions.factories import make_submission

OPERATOR = {"operator"}
OWNER = {"owner", *OPERATOR}
DEVELOPER = {"rival", *OWNER}
ANYONE = {"stranger", "voter", *DEVELOPER}
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")

ROUTES = [
    (
        ANYONE,
        """
        / /battles/waiting/ /characters/ /history/ /history/delete/ /privacy/
        /leaderboard/ /leaderboard/head-to-head/ /leaderboard/compare/ /leaderboard/retirements/
        /leaderboard/cost/
        /leaderboard/method/ /leaderboard.csv /leaderboard.json /evaluations/ /evaluations/{run_id}/
        /submissions/{submission_id}/ /progress/{submission_id}/
        /accounts/login/ /accounts/logout/ /accounts/inactive/ /accounts/signup/
        /accounts/invitation/{code}/ /accounts/password/lost/
        /accounts/password/link/{uidb64}/{token}/ /accounts/oidc/cancelled/
        /accounts/oidc/connected/ /admin/password_change/
        /api/docs/ /favicon.ico /healthz /readyz /api/v1/schema/ /api/v1/leaderboard/
        """,
    ),
    (ANYONE, "/api/v1/compare/ /vote/join/{study_code}/ /vote/{voter_code}/"),
    (DEVELOPER, "/studies/ /studies/new/ /api/v1/studies/"),
    (
        OWNER,
        """
        /studies/{study_id}/ /studies/{study_id}/voters/ /studies/{study_id}/compare/
        /studies/{study_id}/change/ /studies/{study_id}/report.html /studies/{study_id}/votes.csv
        /api/v1/studies/{study_id}/ /api/v1/studies/{study_id}/next/
        /api/v1/studies/{study_id}/votes/ /api/v1/studies/{study_id}/report/
        /api/v1/studies/{study_id}/resume/ /api/v1/studies/{study_id}/renew-link/
        /api/v1/studies/{study_id}/invitations/
        /api/v1/studies/{study_id}/invitations/{pk}/withdraw/
        """,
    ),
    ({"GET": ANYONE, "PATCH": OPERATOR}, "/api/v1/champion/"),
    # These take only a product's key, which tests/arena/gateway/test_keys.py tries everywhere.
    (
        set(),
        """
        /v1/chat/completions /v1/models /v1/models/{model} /api/v1/completions/erase/
        /api/v1/completions/{completion_id}/vote/ /api/v1/completions/{completion_id}/feedback/
        """,
    ),
    ({"GET": ANYONE, "PATCH": OWNER}, "/api/v1/submissions/{submission_id}/"),
    ({"GET": ANYONE, "POST": DEVELOPER}, "/submit/ /api/v1/submissions/"),
    ({"voter"}, "/battles/{conversation_id}/ /history/{conversation_id}/delete/"),
    (
        DEVELOPER,
        """
        /me/ /me/tokens/ /me/delete/ /submit/preview/ /accounts/password/change/
        /accounts/password/set/ /api/v1/me/
        """,
    ),
    ({"owner"}, "/me/tokens/{token_id}/revoke/"),
    (
        OWNER,
        """
        /edit/{submission_id}/ /api/v1/submissions/{submission_id}/feedback/
        /lifecycle/{submission_id}/ /playground/{submission_id}/ /submit/from/{submission_id}/
        /api/v1/submissions/{submission_id}/logs/ /api/v1/submissions/{submission_id}/events/
        /api/v1/submissions/{submission_id}/chat/ /api/v1/submissions/{submission_id}/resubmit/
        /api/v1/submissions/{submission_id}/activate/
        /api/v1/submissions/{submission_id}/deactivate/
        /api/v1/submissions/{submission_id}/cancel/ /api/v1/submissions/{submission_id}/teardown/
        """,
    ),
    (
        OPERATOR,
        """
        /admin/ /admin/login/ /metrics
        /operate/gateway/ /operate/gateway/keys/{pk}/ /operate/gateway/keys/{pk}/revoke/
        /operate/gateway/models/{submission_id}/ /operate/gateway/keys/{pk}/training/
        /api/v1/keys/{pk}/training/
        /api/v1/keys/ /api/v1/keys/{pk}/ /api/v1/champion/log/ /api/v1/completions/
        /api/v1/submissions/{submission_id}/approval/
        /operate/ /operate/submissions/ /operate/policy/ /operate/recompute/ /operate/audit/
        /operate/providers/ /operate/providers/{name}/offer/ /operate/providers/{name}/add/
        /operate/providers/{name}/status/ /operate/providers/{name}/change/
        /operate/providers/{name}/delete/
        /api/v1/providers/ /api/v1/providers/{name}/ /api/v1/providers/{name}/models/
        /operate/characters/ /operate/characters/new/ /operate/characters/{slug}/edit/
        /operate/characters/{slug}/change/ /operate/votes/ /operate/votes/{pk}/
        /operate/votes/{pk}/change/ /operate/voters/ /operate/voters/{pk}/
        /operate/voters/{pk}/change/ /operate/reports/ /operate/reports/{pk}/change/
        /operate/imports/ /operate/imports/progress/ /operate/imports/{pk}/change/ /operate/export/
        /evaluations/manage/ /evaluations/{run_id}/cancel/ /evaluations/{run_id}/{what}.json
        /evaluations/sets/{holds}/{pk}/
        /accounts/manage/ /accounts/manage/users/{username}/
        /accounts/manage/users/{username}/password/ /accounts/manage/invitations/
        /accounts/manage/invitations/{invitation_id}/withdraw/
        /api/v1/accounts/ /api/v1/accounts/{username}/ /api/v1/accounts/{username}/password-link/
        /api/v1/invitations/ /api/v1/invitations/{invitation_id}/
        /api/v1/battles/ /api/v1/battles/{battle_id}/ /api/v1/battles/{battle_id}/messages/
        /api/v1/battles/{battle_id}/vote/ /api/v1/battles/{battle_id}/reveal/
        /api/v1/battles/{battle_id}/reports/
        /api/v1/characters/ /api/v1/characters/import/ /api/v1/characters/{slug}/
        /api/v1/evaluations/ /api/v1/evaluations/settings/ /api/v1/evaluations/prompt-sets/
        /api/v1/evaluations/prompt-sets/{pk}/ /api/v1/evaluations/output-sets/{pk}/
        /api/v1/evaluations/output-sets/ /api/v1/evaluations/{run_id}/
        /api/v1/evaluations/{run_id}/cancel/ /api/v1/evaluations/{run_id}/results/
        /api/v1/evaluations/{run_id}/outputs/ /api/v1/evaluations/{run_id}/annotations/
        /api/v1/imports/ /api/v1/imports/{pk}/ /api/v1/export/ /api/v1/ratings/recompute/
        /api/v1/imports/{pk}/void/ /api/v1/imports/{pk}/restore/
        /api/v1/status/ /api/v1/deployments/ /api/v1/audit/ /api/v1/policy/
        /api/v1/retirement/preview/ /api/v1/submissions/{submission_id}/protect/
        /api/v1/submissions/{submission_id}/unprotect/
        /api/v1/votes/ /api/v1/votes/{pk}/ /api/v1/votes/{pk}/void/ /api/v1/votes/{pk}/restore/
        /api/v1/voters/ /api/v1/voters/{pk}/ /api/v1/voters/{pk}/ban/ /api/v1/voters/{pk}/unban/
        /api/v1/voters/{pk}/flag/ /api/v1/voters/{pk}/clear/ /api/v1/voters/{pk}/erase/
        /operate/disputes/ /operate/disputes/{pk}/ /operate/disputes/{pk}/change/
        /api/v1/disputes/ /api/v1/disputes/{pk}/ /api/v1/disputes/{pk}/set-aside/
        /api/v1/disputes/{pk}/dismiss/ /api/v1/disputes/{pk}/reopen/
        /operate/trainings/ /operate/trainings/progress/ /operate/trainings/{pk}/
        /operate/trainings/{pk}/cancel/ /operate/trainings/{pk}/deploy/
        /operate/trainings/{pk}/best-of/ /api/v1/trainings/ /api/v1/trainings/{pk}/
        /api/v1/trainings/{pk}/cancel/ /api/v1/trainings/{pk}/deploy/
        /api/v1/trainings/{pk}/best-of/
        /api/v1/reports/ /api/v1/reports/{pk}/ /api/v1/reports/{pk}/resolve/
        """,
    ),
    # These open only where an OpenID Connect provider is set.
    (
        set(),
        """
        /accounts/oidc/signup/ /accounts/oidc/{provider_id}/login/
        /accounts/oidc/{provider_id}/login/callback/
        """,
    ),
]
WHO = {route: who for who, routes in ROUTES for route in routes.split()}
SIGN_IN_PAGES = ("/accounts/login/", "/admin/login/")
SHARED_KEY = 4242


def routes_of(patterns, prefix="/"):
    for each in patterns:
        route = prefix + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(each.pattern))
        if isinstance(each, URLResolver) and each.namespace != "admin":
            yield from routes_of(each.url_patterns, route)
        else:
            yield route


@pytest.fixture
def callers(developer, rival, operator):
    """Each has a session and, for the API, a token."""
    clients = {"stranger": Client(), "voter": Client()}
    for name, user in {"owner": developer, "rival": rival, "operator": operator}.items():
        token = create_token(user, name="test", actor=user)
        clients[name] = Client(headers={"Authorization": f"Bearer {token}"})
        clients[name].force_login(user)
    return clients


@pytest.fixture
def things(callers, developer, operator):
    """One of everything that a route names."""
    a, b = make_submission("kestrel", owner=developer), make_submission("marlin")
    callers["voter"].get("/")
    cookies = {COOKIE_NAME: callers["voter"].cookies[COOKIE_NAME].value}
    browser = make_voter(Visitor.of(cookies, None).browser, pk=SHARED_KEY)
    battle = make_battle(a, b, voter=browser)
    make_vote(a, b, battle=battle, pk=SHARED_KEY)
    Report.objects.create(pk=SHARED_KEY, turn=battle.turns.get(), side="a", submission=a)
    Dispute.objects.create(pk=SHARED_KEY, submission=a, elo=-90, first_vote=SHARED_KEY)
    VoteImport.objects.create(pk=SHARED_KEY, name="votes.csv", state="done")
    Training.objects.create(pk=SHARED_KEY, kind="reward", base_model="org/base")
    stored = {"pk": SHARED_KEY, "name": "mine", "version": 1, "size": 0}
    PromptSet.objects.create(**stored, has_personas=False)
    OutputSet.objects.create(**stored)
    Key.objects.filter(pk=create_key({"name": "Shop"}, actor=None)[0].pk).update(id=SHARED_KEY)
    invitation, link = invite(note="", actor=operator)
    study = create_study(Draft("Trial", outputs=[outputs(n, n, 1) for n in "xy"]), actor=developer)
    return {
        "study_id": study.pk,
        "study_code": study.code,
        "voter_code": study.invitations.create(pk=SHARED_KEY, name="ann").code,
        "submission_id": a.submission_id,
        "conversation_id": battle.conversation_id,
        "battle_id": Conversation.objects.create(voter=Product(operator, "ann").voter()).pk,
        "pk": SHARED_KEY,
        "run_id": Run.objects.create(kind="win_rate", submission=a, automatic=True).pk,
        # Azure lists no models, so nothing is called.
        "name": Provider.objects.create(name="work", preset="azure").name,
        "model": "champion",
        "completion_id": "chatcmpl-0",
        "what": "outputs",
        "holds": "outputs",
        "slug": make_character().slug,
        "username": developer.username,
        "token_id": developer.api_tokens.get().pk,
        "invitation_id": invitation.pk,
        "code": link.split("/")[-2],
        "provider_id": "sso",
        "uidb64": "MQ",
        "token": "spent",
    }


def is_let_in(client, method, path):
    """None if the route has no such method. Whatever the request did is undone."""
    forget_rate_limits()
    cookies = client.cookies.copy()
    with transaction.atomic():
        # Enough to get past a check of the input that comes before the check of the caller.
        body = "action=deactivate" if "/lifecycle/" in path else ""
        response = client.generic(method, path, body, "application/x-www-form-urlencoded")
        transaction.set_rollback(True)
    client.cookies = type(client.cookies)(cookies)
    if response.status_code == 405:
        return None
    is_sent_to_sign_in = response.get("Location", "").startswith(SIGN_IN_PAGES)
    return response.status_code not in (401, 403, 404) and not is_sent_to_sign_in


def test_every_route_is_listed():
    assert set(routes_of(get_resolver().url_patterns)) == set(WHO)
    assert list(routes_of(websocket_urlpatterns)) == ["/ws/battle/"]


@pytest.mark.parametrize("route", WHO)
def test_a_route_lets_in_exactly_whom_it_should(route, callers, things):
    path, served = route.format(**things), set()
    for method in METHODS:
        verdicts = {name: is_let_in(client, method, path) for name, client in callers.items()}
        let_in = {name for name, verdict in verdicts.items() if verdict}
        who = WHO[route].get(method, set()) if isinstance(WHO[route], dict) else WHO[route]
        assert let_in <= who if None in verdicts.values() else let_in == who, method
        served |= let_in
    assert served == (WHO[route]["GET"] if isinstance(WHO[route], dict) else WHO[route])


def test_behind_sign_in_a_stranger_reaches_only_the_door_and_the_probes(callers, things, settings):
    settings.RINGSIDE_REQUIRE_SIGN_IN = True
    reached = {
        route
        for route in WHO
        for caller in ("stranger", "voter")
        for method in METHODS
        if is_let_in(callers[caller], method, route.format(**things))
    }
    door = {route for route, who in WHO.items() if route.startswith("/accounts/") and who == ANYONE}
    links = {"/vote/join/{study_code}/", "/vote/{voter_code}/"}  # Each is its own secret.
    assert reached == door | links | {"/healthz", "/readyz"}


@pytest.mark.parametrize("tab", ["playground", "battles", "feedback", "pipeline"])
def test_a_submissions_private_tabs_are_its_owners(tab, callers, things):
    path = f"/submissions/{things['submission_id']}/?tab={tab}"
    assert {name for name, client in callers.items() if is_let_in(client, "GET", path)} == OWNER


def test_the_admin_shows_records_to_operators_and_changes_none(callers, things):
    for model in admin.site._registry:
        listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        readers = {
            name for name, client in callers.items() if client.get(listing).status_code == 200
        }
        assert readers == OPERATOR, model
        assert not is_let_in(callers["operator"], "POST", f"{listing}add/"), model
        if row := model.objects.first():
            assert callers["operator"].get(f"{listing}{row.pk}/change/").status_code == 200
            for change in ("change", "delete"):
                assert not is_let_in(callers["operator"], "POST", f"{listing}{row.pk}/{change}/")
    assert Voter in admin.site._registry


@pytest.fixture
def sockets(transactional_db, callers, things):
    def socket(caller, origin="http://localhost"):
        cookie = "; ".join(f"{name}={each.value}" for name, each in callers[caller].cookies.items())
        headers = {"host": "localhost", "origin": origin, "cookie": cookie}
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        return WebsocketCommunicator(application, "/ws/battle/", encoded)

    for client in callers.values():
        client.get("/")
    return socket


@pytest.mark.parametrize("origin", ["", "null", "http://evil.example", "http://localhost.example"])
async def test_the_socket_refuses_another_origin(sockets, origin):
    assert await sockets("voter", origin).connect(60) == (False, 1008)


async def test_the_socket_shows_a_battle_to_its_voter_alone(sockets, things):
    shown_to = set()
    for caller in ANYONE:
        socket = sockets(caller)
        await socket.connect(60)
        resume = {"action": "resume", "conversation": str(things["conversation_id"])}
        await socket.send_json_to(resume)
        if "You have no such battle" not in await socket.receive_from(60):
            shown_to.add(caller)
        await socket.disconnect(timeout=60)
    assert shown_to == {"voter"}
