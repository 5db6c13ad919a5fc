from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.models import Battle, Comment, Conversation, Report, Turn, Vote
from arena.battles.privacy.erasure import erase_account_conversations
from arena.battles.tasks import enforce_retention
from arena.battles.turns.leases import is_running
from arena.battles.voters import COOKIE_NAME, Visitor
from arena.core.leases import lease_expiry
from tests.arena.battles.factories import make_battle, make_live_vote, make_vote, make_voter


@pytest.fixture
def me(client, models):
    """The voter of this client's browser."""
    client.get("/")
    return Visitor.of({COOKIE_NAME: client.cookies[COOKIE_NAME].value}, None).voter()


def age(days):
    then = timezone.now() - timedelta(days=days)
    for model in (Conversation, Battle, Turn):
        model.objects.update(created_at=then)


def test_history_names_the_models_of_a_vote_and_why_it_is_left_out(client, models, me):
    make_live_vote(*models, voter=me, excluded_reason="leak")
    page = client.get("/history/").text
    assert "<strong>kestrel_v1</strong>" in page
    assert "A reply said which model wrote it." in page


def test_history_is_blind_without_a_vote(client, models, me):
    make_battle(*models, voter=me, turns=[("Which way?", "North", "South")])
    page = client.get("/history/").text
    assert "Which way?" in page
    assert "kestrel" not in page


def test_history_is_blind_until_picks_are_revealed(client, models, me):
    conversation = Conversation.objects.create(voter=me, mode="pick")
    make_vote(*models, battle=make_battle(*models, conversation=conversation))
    assert "kestrel" not in client.get("/history/").text
    Conversation.objects.update(ended_at=timezone.now())
    assert "kestrel" in client.get("/history/").text


def test_history_costs_no_query_per_battle(client, models, me, django_assert_max_num_queries):
    for _ in range(10):
        make_live_vote(*models, voter=me)
    with django_assert_max_num_queries(6):
        client.get("/history/")


def test_another_voters_battle_can_be_neither_seen_nor_deleted(client, models, me):
    battle = make_battle(*models, turns=[("A secret", "x", "y")])
    assert "A secret" not in client.get("/history/").text
    assert client.post(f"/history/{battle.conversation_id}/delete/").status_code == 404
    client.post("/history/delete/")
    assert Turn.objects.exists()


def test_deleting_takes_all_the_text_and_leaves_the_vote(client, models, me):
    vote, kept = make_live_vote(*models, voter=me), make_battle(*models, voter=me)
    Comment.objects.create(vote=vote, text="Better")
    Report.objects.create(turn=vote.battle.turns.get(), side="a", submission=models[0])
    client.post(f"/history/{vote.battle.conversation_id}/delete/")
    assert Turn.objects.get().battle == kept
    assert not Comment.objects.exists()
    assert not Report.objects.exists()
    assert Vote.objects.get().counted


def test_deleting_all_ends_a_running_turn(client, models, me):
    turn = Turn.objects.create(battle=make_battle(*models, voter=me), prompt="More")
    Battle.objects.update(replying_until=lease_expiry(10))
    assert is_running(turn.pk)
    client.post("/history/delete/")
    assert (Turn.objects.count(), Battle.objects.get().replying_until) == (0, None)


def test_an_accounts_text_is_erased_and_nobody_elses(models, developer):
    make_live_vote(*models, voter=make_voter(user=developer))
    other = make_battle(*models)
    erase_account_conversations(developer)
    assert Turn.objects.get().battle == other


def test_text_is_kept_without_a_retention_setting(models):
    make_live_vote(*models)
    age(days=5000)
    enforce_retention()
    assert Turn.objects.exists()


def test_retention_counts_from_the_last_message(models, settings):
    settings.RINGSIDE_RETENTION_DAYS = 30
    make_live_vote(*models)
    resumed = make_battle(*models)
    age(days=31)
    Turn.objects.create(battle=resumed, prompt="Still there?")
    enforce_retention()
    assert [turn.battle for turn in Turn.objects.all()] == [resumed, resumed]
    assert Vote.objects.get().counted


@pytest.mark.parametrize(("days", "digest"), [(0.5, "abc"), (1.1, "")])
def test_a_deleted_prompts_hash_lasts_a_day(client, models, me, days, digest):
    make_battle(*models, voter=me)
    Battle.objects.update(prompt_digest="abc")
    client.post("/history/delete/")
    age(days)
    enforce_retention()
    assert Battle.objects.get().prompt_digest == digest


def test_the_notice_states_the_retention_in_force(client, db, settings):
    assert "kept until you delete them" in client.get("/privacy/").text
    settings.RINGSIDE_RETENTION_DAYS = 30.0
    assert "deleted 30 days after" in client.get("/privacy/").text
