from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from arena.core.errors import InvalidInput, ModelFailed
from arena.evaluations.configuration import update_setup
from arena.evaluations.models import Run
from arena.evaluations.running.model_calls import reach_judge
from arena.evaluations.running.runner import work
from arena.evaluations.running.runs import start_run
from arena.evaluations.running.scheduling import missing_model
from arena.providers.budget import charge
from arena.providers.models import Provider
from arena.providers.saving import change_provider
from arena.submissions.availability import battle_ready, report_failed_reply
from arena.submissions.chat import chat_with
from arena.submissions.intake.editing import edit_submission
from arena.submissions.models import BlendMember
from inference.errors import InputFlagged, OverBudget
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import at_once, fresh
from tests.inference.scripted import HELLO, ask
from tests.scripted_providers import KEY

# The scripted provider reads 1,000 tokens and writes 500, so a reply costs one dollar.
PRICE = {"input": 500, "output": 1000}


@pytest.fixture
def paid(provider):
    submission = make_submission("gpt-4.1", provider=provider, price=PRICE)
    set_budget(provider, 2)
    return submission


def set_budget(provider, dollars):
    change_provider(provider, {"monthly_budget_usd": dollars}, actor=None)


def spent():
    return Provider.objects.get().spent_this_month_usd


def test_replies_are_charged_until_the_budget_stops_them(transactional_db, paid, operator, openai):
    chat = async_to_sync(chat_with)
    assert [chat(paid, HELLO, actor=operator).usage.cost_usd for _ in range(2)] == [1, 1]
    openai.bodies.clear()
    with pytest.raises(ModelFailed, match="budget"):
        chat(paid, HELLO, actor=operator)
    assert (spent(), openai.bodies) == (2, [])


def test_a_battle_stores_and_charges_its_cost(transactional_db, paid, api, operator, server):
    make_submission("free", url=server.base_url)
    client = api(operator)
    battle = client.post("/api/v1/battles/", {"voter": "ann"}, format="json").json()["id"]
    client.post(f"/api/v1/battles/{battle}/messages/", {"text": "Hello"}, format="json")
    assert paid.battle_replies.get().cost_usd == spent() == 1


def test_a_spent_provider_sits_out_with_its_blends_until_the_budget_is_raised(paid, provider):
    free, blend = make_submission("free"), make_submission("both", submission_type="blend")
    BlendMember.objects.bulk_create(
        BlendMember(blend=blend, member=m, weight=1) for m in (paid, free)
    )
    charge(provider.pk, 2)
    assert list(battle_ready()) == [free]
    set_budget(provider, 3)
    assert list(battle_ready()) == [paid, free, blend]


def test_a_new_month_starts_from_nothing(paid, provider):
    Provider.objects.update(spent_usd=9, spent_until=timezone.now() - timedelta(seconds=1))
    assert list(battle_ready()) == [paid]
    charge(provider.pk, 0.5)
    assert spent() == 0.5


@pytest.mark.parametrize(("today", "end"), [((2031, 12, 31), (2032, 1)), ((2031, 2, 1), (2031, 3))])
def test_a_month_is_the_calendars(provider, monkeypatch, today, end):
    monkeypatch.setattr(timezone, "now", lambda: datetime(*today, 23, tzinfo=UTC))
    charge(provider.pk, 1)
    assert Provider.objects.get().spent_until == datetime(*end, 1, tzinfo=UTC)


def test_charges_that_come_together_all_count(transactional_db, provider):
    at_once([lambda: charge(provider.pk, 0.25)] * 8)
    assert spent() == 2


def test_a_budget_cannot_be_left_without_prices_to_count(paid, provider):
    with pytest.raises(InvalidInput, match="monthly budget"):
        edit_submission(paid, {"price": None}, actor=None)
    make_submission("unpriced", provider=provider)
    with pytest.raises(InvalidInput, match="unpriced_v1"):
        set_budget(provider, 10)


@pytest.mark.parametrize("error", [OverBudget("Spent."), InputFlagged("Flagged.")])
def test_neither_the_budget_nor_a_flagged_message_sets_a_model_aside(paid, error):
    for _ in range(12):
        report_failed_reply(paid, error)
    assert fresh(paid).set_aside_until is None


def test_an_evaluation_waits_for_the_budget_and_then_finishes(transactional_db, paid, provider):
    run = start_run("profile", paid, actor=None)
    work()
    run = Run.objects.get(pk=run.pk)
    assert (run.state, "budget" in run.detail, spent()) == ("queued", True, 2)
    assert not run.items.exclude(faults=0).exists()
    set_budget(provider, None)
    work()
    assert Run.objects.get(pk=run.pk).state == "done"


def judge_by_url(openai, model):
    endpoint = {"base_url": openai.base_url, "model": model, "api_key": KEY}
    return update_setup({"judge_endpoint": endpoint}, actor=None).judge


def test_a_judge_by_url_spends_the_budget_of_its_key(transactional_db, paid, openai):
    judge = judge_by_url(openai, "gpt-4.1")
    for _ in range(2):
        async_to_sync(ask)(reach_judge(judge))
    assert spent() == 2
    assert "over its budget" in missing_model(Run(judge=judge))


def test_a_judge_by_url_needs_a_price_under_a_budget(paid, openai):
    with pytest.raises(InvalidInput, match="with a price"):
        judge_by_url(openai, "o4-mini")
