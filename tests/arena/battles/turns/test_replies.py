"""What is stored of each reply, and of the system text that the models were sent."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from arena.battles.models import Character, Conversation, Reply
from arena.battles.privacy.erasure import erase_voter_conversations
from arena.leaderboard.exports.exporting import export_votes
from arena.submissions.models import Status, Submission
from tests.arena.api.test_battles import Embedded, events_of, sent_to
from tests.arena.battles.factories import make_character
from tests.arena.submissions.factories import make_submission
from tests.scripted_server import event

pytestmark = pytest.mark.usefixtures("models")

SYSTEM_TEXT = "You are Wren.\n\nWren keeps a lighthouse."
CUT_REPLY = [
    event(
        {"choices": [{"delta": {"reasoning": "Hm.", "content": "So"}, "finish_reason": "length"}]}
    ),
    event({"usage": {"prompt_tokens": 7, "completion_tokens": 3, "cost": 0.5}}),
]


@pytest.fixture
def battle(api, operator):
    make_character("wren")
    return Embedded(api(operator), character="wren")


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("streamed", [False, True])
def test_a_reply_is_stored_with_its_figures(battle, server, streamed):
    server.script("marlin", raw=CUT_REPLY)
    response = battle.client.post(f"{battle.url}messages/", {"text": "Hi", "stream": streamed})
    answer = events_of(response)[-1][1] if streamed else response.json()
    reply = Reply.objects.get(submission__name="marlin")
    assert answer[reply.side] == {"text": "So", "finish_reason": "length"}
    assert battle.client.get(battle.url).json()["turns"][0][reply.side]["finish_reason"] == "length"
    assert (reply.text, reply.reasoning, reply.member) == ("So", "Hm.", None)
    assert (reply.input_tokens, reply.output_tokens, reply.cost_usd) == (7, 3, 0.5)
    assert 0 < reply.first_token_seconds <= reply.total_seconds


def test_a_blends_reply_names_the_member_that_wrote_it(battle, server, models):
    blend = make_submission("mix", submission_type="blend")
    blend.members.create(member=models[0], weight=1)
    Submission.objects.filter(name="marlin").update(status=Status.INACTIVE)
    battle.say()
    assert dict(Reply.objects.values_list("submission", "member")) == {
        blend.pk: models[0].pk,
        models[0].pk: None,
    }


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_character_that_changes_mid_chat_changes_nothing(battle, server, is_deleted):
    battle.say("One")
    wren = Character.objects.filter(slug="wren")
    wren.update(name="Rook", memory="A pirate.", first_message="Arr.")
    if is_deleted:
        wren.delete()
    battle.say("Two")
    assert sent_to(server, "marlin")[1]["messages"][:2] == [
        {"role": "system", "content": SYSTEM_TEXT},
        {"role": "assistant", "content": "Come in out of the rain."},
    ]
    assert battle.client.get(battle.url).json()["first_message"] == "Come in out of the rain."


def test_an_export_with_text_opens_with_the_system_text(battle, operator):
    battle.say("One")
    battle.vote()
    [vote] = export_votes("jsonl", text=True, actor=operator)
    assert vote.conversation_b[:2] == (("system", SYSTEM_TEXT), ("user", "One"))


def test_erasure_takes_every_text_and_leaves_the_figures(battle, server, operator):
    server.script("marlin", raw=CUT_REPLY)
    battle.say()
    erase_voter_conversations(Conversation.objects.get().voter, actor=operator)
    assert set(Reply.objects.values_list("turn", "text", "reasoning")) == {(None, "", "")}
    assert Conversation.objects.values_list("system_text", "persona", "greeting").get() == (
        "",
        {},
        "",
    )
    assert Reply.objects.get(submission__name="marlin").cost_usd == 0.5


def test_a_longer_conversation_takes_no_more_queries(battle):
    counts = []
    for text in ("One", "Two", "Three", "Four"):
        with CaptureQueriesContext(connection) as queries:
            battle.say(text)
            battle.client.get(battle.url)
        counts.append(len(queries))
    assert counts[3] <= counts[1]
