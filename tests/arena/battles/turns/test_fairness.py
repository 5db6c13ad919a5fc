"""Each model gets the whole question, and the voter gets the whole answer."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.conversations import end_lapsed_conversations
from arena.battles.models import Battle, Conversation, Turn, Vote
from arena.core.database import in_database_thread
from arena.developers.results import revealed_votes
from arena.submissions.models import Submission
from tests.arena.api.test_battles import Embedded, events_of, sent_to
from tests.arena.battles.factories import make_character
from tests.arena.battles.test_socket import ann, open_tab  # noqa: F401
from tests.arena.submissions.factories import make_submission
from tests.inference.chat.test_events import delta

pytestmark = pytest.mark.usefixtures("models")

LONG = "Count the gulls. " + "A gull sat on the pier. " * 300 + "Well?"
TRACE = "I am Qwen, so I will be **brief**."


@pytest.fixture
def product(api, operator):
    return api(operator)


def limit(name, tokens):
    Submission.objects.filter(name=name).update(generation_params={"max_input_tokens": tokens})


def test_a_long_persona_and_a_long_message_arrive_whole(product, server):
    make_character("wren", memory=LONG)
    assert Embedded(product, character="wren").say(LONG).status_code == 200
    for model in ("kestrel", "marlin"):
        system, _, message = sent_to(server, model)[0]["messages"]
        assert (system["content"].endswith(LONG), message["content"]) == (True, LONG)


def test_a_model_or_blend_that_cannot_take_the_message_is_not_paired(product, server):
    small = make_submission("small", url=server.base_url, params={"max_input_tokens": 1024})
    make_submission("mix", submission_type="blend").members.create(member=small, weight=1)
    Embedded(product).say(LONG)
    battle = Battle.objects.get()
    assert {battle.submission_a.name, battle.submission_b.name} == {"kestrel", "marlin"}
    assert battle.probability == 1


@pytest.mark.parametrize("is_under_way", [False, True])
def test_if_no_pair_can_take_it_the_voter_is_told_the_limit(product, server, is_under_way):
    limit("marlin", 1024)
    battle = Embedded(product)
    if is_under_way:
        battle.say()
    server.requests.clear()
    [fault] = battle.say(LONG).json()["text"]
    assert (server.requests, "marlin" in fault) == ([], False)
    most = int(re.search(r"about ([\d,]+)", fault)[1].replace(",", ""))
    assert 4000 < most < 4096
    assert battle.say(LONG[:most]).status_code == 200


def test_a_persona_that_fills_the_context_is_named_as_the_cause(product):
    limit("marlin", 1024)
    make_character("wren", memory=LONG)
    assert "character" in Embedded(product, character="wren").say().json()["text"][0]


def test_a_server_that_had_no_room_loses_nothing_and_is_passed_over(product, server):
    server.script("marlin", context_characters=5000)
    battle = Embedded(product)
    assert "no room" in battle.say(LONG).json()["detail"]
    make_submission("osprey", url=server.base_url)
    assert battle.say(LONG).status_code == 200
    assert (Battle.objects.last().probability, Vote.objects.count()) == (1, 0)


@pytest.mark.django_db(transaction=True)
async def test_the_page_marks_dropped_history_and_a_cut_reply(open_tab, ann, server):  # noqa: F811
    await in_database_thread(limit, "marlin", 2000)
    server.script("kestrel", raw=[delta("length", content="First you take the")])
    tab = await open_tab(ann)
    first = await tab.say(LONG)
    assert first.count("This reply was cut at its length limit") == 1
    assert "are complete" not in first
    assert "oldest messages" not in first
    assert "oldest messages" in await tab.say(LONG)


@pytest.mark.django_db(transaction=True)
async def test_reasoning_shows_only_after_the_vote(open_tab, ann, server):  # noqa: F811
    server.script("marlin", text=f"<think>\n{TRACE}\n</think>\n\nSouth.")
    tab = await open_tab(ann)
    await tab.say()
    await tab.say("Sure?")
    assert "brief" not in "".join(tab.frames) + str(sent_to(server, "marlin"))
    assert TRACE in await tab.act("vote", winner="a", until='data-phase="revealed"')
    vote = await in_database_thread(Vote.objects.get)
    assert (vote.counted, vote.bold_a, vote.bold_b) == (True, 0, 0)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_known", [False, True])
def test_a_trace_with_only_its_closing_tag_is_no_part_of_the_reply(product, server, is_known):
    server.script("marlin", text=f"{TRACE}\n</think>\n\nSouth.", tokens_per_second=200)
    Submission.objects.update(stress_check={"starts_in_reasoning": is_known})
    battle = Embedded(product)
    *deltas, (_, done) = events_of(battle.say(HTTP_ACCEPT="text/event-stream"))
    assert {done["a"]["text"], done["b"]["text"]} == {"South.", "I would say north."}
    assert ("brief" if is_known else "Qwen") not in str(deltas)
    assert battle.vote().json()["counted"]
    [turn] = product.get(battle.url).json()["turns"]
    assert {turn["a"]["reasoning"], turn["b"]["reasoning"]} == {TRACE, ""}


def test_an_abandoned_conversations_picks_appear_once_it_has_lapsed(product, models):
    battle = Embedded(product, mode="pick")
    battle.say()
    battle.vote()
    long_ago = timezone.now() - timedelta(hours=25)
    Conversation.objects.update(created_at=long_ago)
    end_lapsed_conversations()
    assert not revealed_votes(models[0]).exists()
    Turn.objects.update(created_at=long_ago)
    end_lapsed_conversations()
    assert revealed_votes(models[0]).count() == 1
    assert battle.say().status_code == 409
