"""A battle that starts from the caller's own chat, and carries its tags."""

import pytest

from arena.battles.models import Battle, Conversation, Vote
from arena.battles.privacy.erasure import erase_voter_conversations
from arena.leaderboard.exports.exporting import export_votes
from tests.arena.api.test_battles import Embedded, product, sent_to  # noqa: F401
from tests.arena.battles.factories import make_character
from tests.arena.battles.fixtures import models  # noqa: F401

pytestmark = pytest.mark.usefixtures("models")

CHAT = [
    {"role": "system", "content": "You sell boats."},
    {"role": "user", "content": "I have a lake."},
    {"role": "assistant", "content": "How large?"},
]


@pytest.fixture
def voted(product):  # noqa: F811
    battle = Embedded(product, messages=CHAT, tags=["Sales", "sales ", "EU"])
    battle.say("Small.")
    battle.vote()
    return Vote.objects.get()


def test_both_sides_go_on_from_the_chat_so_far(voted, server):
    for model in ("kestrel", "marlin"):
        assert sent_to(server, model)[0]["messages"] == [
            *CHAT,
            {"role": "user", "content": "Small."},
        ]


def test_the_vote_carries_the_tags(voted):
    assert voted.tags == "eu,sales"


def test_an_export_holds_the_chat_so_far(voted):
    [vote] = export_votes("jsonl", text=True, actor=None)
    assert [each._asdict() for each in vote.conversation_a[:3]] == CHAT


def test_erasure_takes_the_chat_so_far(voted):
    erase_voter_conversations(voted.voter, actor=None)
    assert Conversation.objects.values_list("system_text", "history").get() == ("", [])


def test_the_same_words_in_another_chat_are_another_prompt(voted, product):  # noqa: F811
    Embedded(product, messages=[{"role": "user", "content": "I have a dog."}]).say("Small.")
    assert len(set(Battle.objects.values_list("prompt_digest", flat=True))) == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"tags": list("abcdefghijk")},
        {"tags": ["x" * 65]},
        {"tags": ["a\x1bb"]},
        {"tags": "code"},
        {"messages": [{"role": "tool", "content": "4"}]},
        {"messages": [{"role": "user", "content": "a\0"}]},
        {"messages": [{"role": "user", "content": "x" * 500_001}]},
        {"messages": CHAT * 334},
        {"messages": CHAT, "character": "wren"},
    ],
)
def test_a_faulty_opening_is_named_and_not_stored(product, fields):  # noqa: F811
    make_character("wren")
    opened = Embedded(product, **fields).opened
    assert (opened.status_code, list(opened.json())) == (400, list(fields)[:1])
    assert not Conversation.objects.exists()
