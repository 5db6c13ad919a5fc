"""Duels, thumbs, and what is kept of a product's text."""

import threading
from contextlib import closing
from datetime import timedelta

import openai
import pytest
from django.apps import apps
from django.core import serializers
from django.utils import timezone

from arena.battles.models import Battle, Conversation, Failure, Reply, Vote, Voter
from arena.battles.privacy.erasure import erase_expired_conversations, erase_voter_conversations
from arena.core.policy import update_policy
from arena.gateway.champions import crown
from arena.gateway.models import Traffic
from arena.gateway.privacy import erase_expired_replies
from arena.gateway.serving import duels
from arena.submissions.models import Submission
from tests.arena.gateway.conftest import HELLO, ask, text_of
from tests.arena.gateway.test_completions import TWO_CALLS, WEATHER, calling
from tests.support import wait_for

TEXTS = {"kestrel_v1": "Go north now.", "marlin_v1": "Go south now."}


def says(text):
    return [{"role": "system", "content": f"{text} system"}, {"role": "user", "content": text}]


def database():
    models = [each for each in apps.get_models() if each.__module__.startswith("arena")]
    return "".join(serializers.serialize("json", each.objects.all()) for each in models)


def thumb(gateway, client, completion_id, **body):
    return gateway.call(client, f"/api/v1/completions/{completion_id}/feedback/", body)


def test_a_duel_is_blind_until_its_one_vote(gateway, pair, shop):
    duel = ask(shop, "duel", user="ann", metadata={"tags": "Code, long"})
    assert (duel.model, "_v1" in duel.model_dump_json()) == ("duel", False)
    ballot = gateway.vote(shop, duel.id, "b", comment="Kinder.").json()
    assert [each.message.content for each in duel.choices] == [TEXTS[ballot[s]] for s in "ab"]
    vote = Vote.objects.get(excluded_reason="")
    assert (vote.voter.name, vote.tags, vote.comment.text) == ("ann", "code,long", "Kinder.")
    assert gateway.vote(shop, duel.id, "b").json() == ballot
    assert gateway.vote(shop, duel.id, "a").status_code == 409
    assert gateway.vote(gateway.client("Rival"), duel.id).status_code == 404


def test_a_streamed_duel_is_paced_and_masked(gateway, pair, shop):
    gateway.server.script("kestrel", text="I am kestrel_v1. " + "word " * 20)
    gateway.server.script("marlin", text="slow " * 24, tokens_per_second=50)
    chunks = list(ask(shop, "duel", stream=True))
    for seen in range(len(chunks)):
        a, b = (len(text_of(chunks[:seen], index).split()) for index in (0, 1))
        assert abs(a - b) <= 10
    both = text_of(chunks, 0) + text_of(chunks, 1)
    assert ("kestrel" in both, "[name hidden]" in both) == (False, True)
    assert gateway.vote(shop, chunks[0].id).json()["counted"]


def test_a_duel_takes_only_approved_models_that_can_answer(gateway, pair, shop):
    gateway.add("theirs", is_internal_developer=False, capabilities=["tools"])
    gateway.add("wren", capabilities=["tools"])
    with pytest.raises(openai.BadRequestError, match="tools"):
        ask(shop, "duel", tools=[WEATHER])
    gateway.add("heron", capabilities=["tools"])
    for name in ("wren", "heron"):
        gateway.server.script(name, raw=TWO_CALLS)
    duel = ask(shop, "duel", tools=[WEATHER])
    assert [len(choice.message.tool_calls) for choice in duel.choices] == [2, 2]
    assert "toolu_" not in duel.model_dump_json()
    assert {each.body["model"] for each in gateway.server.requests} == {"wren", "heron"}
    kept = 'weather({"city":"Oslo"})\n\nweather({"city":"Rome"})'
    assert [each.text for each in Reply.objects.all()] == [kept, kept]


def test_a_name_in_a_tool_call_excludes_the_vote(gateway, shop):
    for name in ("wren", "heron"):
        gateway.add(name, capabilities=["tools"])
        call = {"id": "1", "function": {"name": "weather", "arguments": f'{{"by":"{name}_v1"}}'}}
        gateway.server.script(name, raw=calling(call))
    gateway.vote(shop, ask(shop, "duel", tools=[WEATHER]).id)
    assert Vote.objects.get().excluded_reason == "leak"


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_side_forfeits_and_the_champion_stands_in(gateway, pair, shop, stream):
    update_policy({"duel_share": 1.0}, actor=None)
    gateway.server.script("marlin", status=500, only_for="Which way?")
    answer = ask(shop, metadata={"may_duel": "true"}, user="ann", stream=stream)
    assert (next(answer) if stream else answer).model == "kestrel_v1"
    forfeit = wait_for(Vote.objects.filter(is_forfeit=True).first, "the forfeit")
    assert getattr(forfeit, f"submission_{forfeit.outcome}") == pair[0]
    with pytest.raises(openai.InternalServerError, match="A model failed") as refusal:
        ask(shop, "duel", stream=stream)
    assert refusal.value.code == "model_failed"


def test_a_callers_limits_cannot_make_a_sound_model_sit_out(gateway, pair, shop):
    with pytest.raises(openai.InternalServerError):
        ask(shop, "duel", stop="Go")
    wait_for(Failure.objects.exists, "the diagnosis")
    assert Failure.objects.first().cause == Failure.Cause.PROMPT
    assert not Submission.objects.exclude(set_aside_until=None).exists()


def test_a_duel_that_nobody_saw_keeps_no_text_and_costs_no_skip(gateway, pair, shop, monkeypatch):
    start, has_begun, has_left = duels.start_duel, threading.Event(), threading.Event()

    def start_late(*arguments):
        has_begun.set()
        has_left.wait(60)
        return start(*arguments)

    monkeypatch.setattr(duels, "start_duel", start_late)
    with closing(gateway.send(shop, model="duel", messages=says("unseen"))):
        assert has_begun.wait(60)
    wait_for(Traffic.objects.exists, "the request's end")
    has_left.set()
    wait_for(Conversation.objects.exclude(erased_at=None).exists, "the erasure", 20)
    assert (Battle.objects.get().waived, "unseen" in database()) == (True, False)
    assert not gateway.server.requests


def test_only_a_request_that_allows_it_becomes_a_duel(gateway, pair, shop):
    update_policy({"duel_share": 1.0}, actor=None)
    allowing = {"may_duel": "true"}
    answers = [ask(shop), ask(shop, "marlin_v1", metadata=allowing), ask(shop, metadata=allowing)]
    update_policy({"duel_share": 0.0}, actor=None)
    gateway.forget()
    answers.append(ask(shop, metadata=allowing))
    assert [each.model for each in answers] == ["kestrel_v1", "marlin_v1", "duel", "kestrel_v1"]


def test_a_tag_without_a_specialist_gets_the_champion(gateway, pair, shop):
    crown(pair[1].pk, "Proven.", tag="code")
    assert [ask(shop, f"champion:{tag}").model for tag in ("Code", "art")] == [*reversed(TEXTS)]
    assert "champion:code" in [each.id for each in shop.models.list()]


def test_a_thumb_reaches_the_owner_and_casts_no_vote(gateway, shop, developer, api, client):
    gateway.add("wren", owner=developer)
    first, second = ask(shop).id, ask(shop).id
    thumb(gateway, shop, first, rating=1)
    thumb(gateway, shop, first, rating=-1, comment="Too curt.")
    thumb(gateway, shop, second, rating=1)
    assert thumb(gateway, gateway.client("Rival"), first, rating=1).status_code == 404
    assert thumb(gateway, shop, first[:-2], rating=1).status_code == 404
    assert (gateway.vote(shop, first).status_code, Vote.objects.count()) == (409, 0)
    shown = api(developer).get("/api/v1/submissions/wren_v1/feedback/").json()
    assert shown["approval_rate"] == 0.5
    assert shown["comments"] == [{"rating": -1, "comment": "Too curt."}]
    client.force_login(developer)
    assert "Too curt." in client.get("/submissions/wren_v1/?tab=feedback").text


def test_text_is_stored_only_for_duels_or_when_asked(gateway, pair, shop):
    ask(shop, messages=says("passing"), user="passer-by")
    ask(shop, messages=says("stored\0"), store=True)
    ask(shop, "duel", messages=says("duelled\0"))
    kept = database()
    assert [word in kept for word in ("passing", "passer-by")] == [False, False]
    assert "stored" in kept
    assert "duelled" in kept


@pytest.mark.parametrize("by", ["product", "operator", "retention"])
def test_erasure_takes_all_of_a_users_text(gateway, pair, shop, by, settings, monkeypatch):
    for user in ("ann", "bob"):
        messages = says(f"{user}-secret") * 2
        single = ask(shop, messages=messages, user=user, store=True)
        thumb(gateway, shop, single.id, rating=1, comment=f"{user}-secret")
        duel = ask(shop, "duel", messages=messages, safety_identifier=user)
        gateway.vote(shop, duel.id, comment=f"{user}-secret")
    if by == "product":
        gateway.call(gateway.client("Rival"), "/api/v1/completions/erase/", {"user": "bob"})
        gateway.call(gateway.client("Shop"), "/api/v1/completions/erase/", {"user": "ann"})
    elif by == "operator":
        erase_voter_conversations(Voter.objects.get(name="ann"), actor=None)
    else:
        settings.RINGSIDE_RETENTION_DAYS, later = 1, timezone.now() + timedelta(days=2)
        monkeypatch.setattr(timezone, "now", lambda: later)
        erase_expired_conversations()
        erase_expired_replies()
    kept = database()
    assert ("ann-secret" in kept, "bob-secret" in kept) == (False, by != "retention")
    assert Vote.objects.count() == 2


def test_an_owner_reads_a_products_text_only_if_allowed(gateway, shop, developer, client):
    gateway.add("wren", "Wren's reply.", owner=developer)
    gateway.add("heron")
    gateway.vote(shop, ask(shop, "duel").id, comment="Kinder.")
    client.force_login(developer)

    def seen():
        page = client.get("/submissions/wren_v1/?tab=battles").text
        return [text in page for text in (HELLO[0]["content"], "s reply.", "Kinder.")]

    assert seen() == [False, False, True]
    update_policy({"owners_read_product_text": True}, actor=None)
    assert seen() == [True, True, True]


def test_a_duels_chat_is_its_conversation(gateway, pair, shop):
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    messages = [{"role": "system", "content": "Be brief."}, *earlier, *HELLO]
    ask(shop, "duel", messages=messages)
    conversation = Conversation.objects.get()
    assert (conversation.system_text, conversation.history) == ("Be brief.", earlier)
    assert Battle.objects.get().turns.get().prompt == "Which way?"
    assert gateway.asked("kestrel")[0]["messages"] == messages
