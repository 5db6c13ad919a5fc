import json
from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.models import ImportedText, Vote, Voter
from arena.battles.privacy.erasure import erase_expired_conversations, erase_voter_conversations
from arena.leaderboard.exports.exporting import export_votes
from arena.leaderboard.imports.importing import import_files
from ratings.formats import read_votes, write_votes
from tests.arena.battles.factories import make_live_vote
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def chats(db, tmp_path):
    row = {"model_a": "x", "model_b": "y", "winner": "a", "tstamp": 1_700_000_001}
    row |= {"response_a": "Rain\0.", "response_b": "Sun."}
    rows = [row | {"voter": voter, "prompt": f"Weather, {voter}?"} for voter in ("ann", "bo")]
    (tmp_path / "chats.json").write_text(json.dumps(rows))
    return str(tmp_path / "chats.json")


def exported():
    return list(export_votes("jsonl", text=True, actor=None))


def test_text_is_kept_only_when_asked_for_even_afterwards(chats):
    import_files([chats])
    assert exported()[0].conversation_a is None
    assert [import_files([chats], text=True).num_texts for _ in range(2)] == [2, 0]
    first, _ = exported()
    assert first.conversation_a == (("user", "Weather, ann?"), ("assistant", "Rain."))
    assert first.conversation_b[1].content == "Sun."


def test_an_export_carries_the_prompts_without_their_text(chats):
    import_files([chats])
    prompts = [vote.prompt for vote in read_votes(chats)]
    assert [vote.prompt for vote in exported()] == prompts
    assert len(set(prompts)) == 2


def test_retention_counts_from_the_import_and_spares_the_vote(chats, settings):
    settings.RINGSIDE_RETENTION_DAYS = 30
    import_files([chats], text=True)
    old = ImportedText.objects.filter(vote__voter__name="ann")
    old.update(created_at=timezone.now() - timedelta(days=31))
    erase_expired_conversations()
    assert [bool(vote.conversation_a) for vote in exported()] == [False, True]


def test_erasing_a_voter_takes_their_imported_text(chats):
    import_files([chats], text=True)
    erase_voter_conversations(Voter.objects.get(name="bo"), actor=None)
    assert [bool(vote.conversation_a) for vote in exported()] == [True, False]


def test_an_export_leaves_no_second_copy_of_a_live_conversation(db, tmp_path):
    make_live_vote(make_submission("ada"), make_submission("bo"))
    with (tmp_path / "export").open("wb") as stream:
        write_votes(exported(), stream, "jsonl", text=True)
    assert import_files([stream.name], text=True).state == "done"
    assert (Vote.objects.count(), ImportedText.objects.count()) == (1, 0)
