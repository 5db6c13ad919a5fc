"""Keys: what they reach, their limits and their figures."""

import re
import uuid
from collections import defaultdict

import openai
import pytest
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper
from django.test import Client

from arena.core.encryption import Secret
from arena.gateway.keys import change_key, create_key, revoke_key, set_approval
from arena.gateway.models import Key
from arena.gateway.pages.figures import figures_of
from arena.gateway.serving import admission
from arena.gateway.state import table
from arena.providers.models import Provider
from arena.submissions.models import BlendMember
from tests.arena.gateway.conftest import ask, text_of
from tests.arena.submissions.factories import make_submission
from tests.arena.test_access import METHODS, WHO
from tests.support import wait_for

# The scripted reply has one word, so each costs a dollar.
PRICE = {"input": 0.0, "output": 1e6}


def test_a_key_is_shown_once_and_stored_as_a_hash(api, operator):
    made = api(operator).post("/api/v1/keys/", {"name": "Shop", "rate": "5/minute"}).json()
    assert made["key"] not in api(operator).get("/api/v1/keys/").text + str(Key.objects.values())
    changed = api(operator).patch(f"/api/v1/keys/{made['id']}/", {"budget_usd": 5}).json()
    assert (changed["rate"], changed["budget_usd"]) == ("5/minute", 5)


def test_a_bad_key_is_refused_with_every_fault(api, operator):
    bad = {"name": " ", "rate": "fast", "budget_usd": -1, "colour": "red"}
    assert api(operator).post("/api/v1/keys/", bad).json().keys() == bad.keys()
    unknown = api(operator).post("/api/v1/keys/", {"name": "Shop", "models": ["nobody"]})
    assert unknown.json() == {"models": ["There is no chat model nobody."]}


def test_a_key_reaches_its_own_routes_and_no_other(db):
    client = Client(headers={"Authorization": f"Bearer {create_key({'name': 'S'}, actor=None)[1]}"})
    reached = defaultdict(list)
    for route in (each for each in WHO if each.startswith(("/api/v1/", "/metrics"))):
        path = re.sub("{.*?}", "1", route.replace("{battle_id}", str(uuid.uuid4())))
        for method in METHODS:
            if client.generic(method, path).status_code not in (403, 405):
                reached[route.split("/")[3]].append(method)
    assert reached.keys() == {"battles", "champion", "completions"}
    assert (reached["champion"], reached["completions"]) == (["GET"], ["POST"] * 3)


def test_a_revoked_key_stops_at_once(gateway, pair, shop):
    ask(shop)
    revoke_key(shop.key, actor=None)
    with pytest.raises(openai.AuthenticationError):
        ask(shop)
    assert gateway.call(shop, "/api/v1/battles/", {"voter": "ann"}).status_code == 401


def test_a_developers_model_needs_approval_or_a_key_that_names_it(gateway, pair, shop):
    theirs = gateway.add("theirs", is_internal_developer=False)
    blend = gateway.add("mix", submission_type="blend")
    BlendMember.objects.create(blend=blend, member=theirs, weight=1)
    gateway.forget()
    for name in ("theirs_v1", "mix_v1"):
        with pytest.raises(openai.NotFoundError):
            ask(shop, name)
    assert ask(gateway.client(models=["theirs_v1"])).model == "theirs_v1"
    set_approval(theirs, approved=True, actor=None)
    assert ask(shop, "mix_v1").model == "mix_v1"


@pytest.mark.parametrize("way_in", ["approval", "key"])
def test_only_an_operator_reprices_a_model_that_spends_budgets(way_in, api, developer, operator):
    theirs = make_submission("theirs", owner=developer)

    def reprice(user, price):
        return api(user).patch("/api/v1/submissions/theirs_v1/", {"price": price}).status_code

    cheap = {"input": 1.0, "output": 2.0}
    assert reprice(developer, cheap) == 200
    if way_in == "approval":
        set_approval(theirs, approved=True, actor=None)
    else:
        create_key({"name": "Shop", "models": ["theirs_v1"]}, actor=None)
    assert [reprice(developer, each) for each in (PRICE, None, cheap)] == [400, 400, 200]
    assert reprice(operator, PRICE) == 200


def test_battles_keep_to_a_keys_models_and_budget(gateway):
    for name in ("wren", "heron"):
        gateway.add(name, price=PRICE)
    for number in range(6):
        gateway.add(f"theirs{number}", is_internal_developer=False)
    shop = gateway.client(budget_usd=3)
    statuses = []
    for user in ("ann", "bob", "cy"):
        battle = gateway.call(shop, "/api/v1/battles/", {"voter": user}).json()["id"]
        route = f"/api/v1/battles/{battle}/messages/"
        statuses.append(gateway.call(shop, route, {"text": "Hi"}).status_code)
    assert statuses == [200, 200, 429]
    assert {each.body["model"] for each in gateway.server.requests} == {"wren", "heron"}


@pytest.mark.parametrize("end", ["approval", "provider's budget"])
def test_a_battle_under_way_reaches_no_model_past_its(end, gateway, shop):
    provider = Provider.objects.create(name="work", base_url=Secret.seal(gateway.server.base_url))
    theirs = gateway.add("theirs", is_internal_developer=False, provider=provider)
    gateway.add("wren")
    set_approval(theirs, approved=True, actor=None)
    battle = gateway.call(shop, "/api/v1/battles/", {"voter": "ann"}).json()["id"]
    route = f"/api/v1/battles/{battle}/messages/"
    assert gateway.call(shop, route, {"text": "Hi"}).ok
    if end == "approval":
        set_approval(theirs, approved=False, actor=None)
    else:
        Provider.objects.update(monthly_budget_usd=0)
        gateway.forget()
    assert gateway.call(shop, route, {"text": "Go on"}).status_code in (409, 502)
    assert len(gateway.asked("theirs")) == 1


def test_a_table_in_use_is_read_again_between_requests(gateway, pair, shop, monkeypatch):
    monkeypatch.setattr(table, "IDLE_READ_EVERY_SECONDS", 3600)
    ask(shop)
    first = table._table
    wait_for(lambda: table._table is not first, "another reading", 20)


def test_a_rate_holds_when_processes_take_turns(gateway, pair):
    shop, answered = gateway.client(rate="5/hour"), 0
    with pytest.raises(openai.RateLimitError) as refusal:  # noqa: PT012
        for _ in range(6):
            admission._shares.cache_clear()  # As another process would, it starts with nothing.
            answered += bool(ask(shop))
    assert (answered, refusal.value.code) == (5, "rate_limit_exceeded")
    assert 3000 < int(refusal.value.response.headers["Retry-After"]) <= 3600


def test_one_process_gets_exactly_the_rate(gateway, pair):
    shop = gateway.client(rate="40/hour")
    statuses = [gateway.call(shop, "/v1/chat/completions", {}).status_code for _ in range(42)]
    assert statuses == [400] * 40 + [429] * 2


def test_a_spent_budget_refuses_until_it_is_raised(gateway):
    gateway.add("wren", price=PRICE)
    shop = gateway.client(budget_usd=2)
    ask(shop)
    text_of(ask(shop, stream=True))
    assert Key.objects.get().spent_usd == 2
    with pytest.raises(openai.RateLimitError) as refusal:
        ask(shop)
    assert refusal.value.code == "insufficient_quota"
    change_key(shop.key, {"budget_usd": None}, actor=None)
    assert ask(shop).model == "wren_v1"


def test_a_reply_that_was_left_is_charged_to_the_key_and_the_provider(gateway, shop):
    provider = Provider.objects.create(name="work", base_url=Secret.seal(gateway.server.base_url))
    gateway.add("wren", price=PRICE, provider=provider)
    gateway.server.script("wren", text="word " * 5000, tokens_per_second=20)
    with ask(shop, stream=True) as stream:
        next(stream)
    spent = wait_for(lambda: Key.objects.get().spent_usd, "the charge")
    assert Provider.objects.get().spent_usd == spent


def test_the_page_and_prometheus_show_a_keys_traffic(gateway, operator, client):
    gateway.add("wren", price=PRICE)
    shop = gateway.client("Counted")
    ask(shop)
    gateway.call(shop, "/v1/chat/completions", {})
    gateway.server.script("wren", status=500)
    with pytest.raises(openai.InternalServerError):
        ask(shop)
    wait_for(lambda: figures_of(shop.key)[0].sums["requests"] == 3, "the accounting")
    total = figures_of(shop.key)[0]
    assert [total.sums[name] for name in ("refused", "errors", "cost_usd")] == [1, 1, 1]
    client.force_login(operator)
    assert f"{total.p50_ms:,} ms" in client.get(f"/operate/gateway/keys/{shop.key.pk}/").text
    labels = f'key="{shop.key.pk}",model="wren_v1",product="Counted",status="502"'
    assert f"ringside_gateway_requests_total{{{labels}}} 1.0" in client.get("/metrics").text


def test_it_answers_through_an_outage_of_the_database_and_loses_no_count(gateway, monkeypatch):
    for name in ("wren", "heron"):
        gateway.add(name, price=PRICE)
    shop = gateway.client(rate="100/hour", budget_usd=50)
    duel = ask(shop, "duel")

    def fail(*arguments):
        raise OperationalError("It is away.")

    with monkeypatch.context() as outage:
        outage.setattr(CursorWrapper, "execute", fail)
        gateway.forget()
        assert ask(shop, store=True).model == "wren_v1"
        assert text_of(ask(shop, stream=True, metadata={"may_duel": "true"})) == "Fine."
        assert gateway.vote(shop, duel.id).status_code == 503
        with pytest.raises(openai.InternalServerError, match="database"):
            ask(shop, "duel")
        outage.setattr(table, "LONGEST_OUTAGE_SECONDS", 0)
        with pytest.raises(openai.InternalServerError, match="database"):
            ask(shop)
    wait_for(lambda: Key.objects.get().spent_usd == 4, "the cost to be written")
    assert gateway.vote(shop, duel.id).ok
