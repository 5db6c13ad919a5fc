import pytest

from arena.battles.models import Vote, Voter
from arena.battles.voting.exclusions import ban_voter, unban_voter, void_vote
from arena.core.errors import Conflict, Forbidden
from arena.leaderboard.exports.exporting import export_votes
from arena.leaderboard.imports import voiding
from arena.leaderboard.imports.importing import import_files
from arena.leaderboard.imports.voiding import finish_voiding, restore_import, void_import
from ratings.formats import write_votes
from tests.arena.battles.factories import make_live_vote
from tests.arena.leaderboard.imports.files import HEADER, honest_rows, rigged_rows, write_csv
from tests.arena.leaderboard.imports.test_importing import killed_in, num_rated
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def imported(file, monkeypatch):
    monkeypatch.setattr(voiding, "CHANGED_AT_ONCE", 20)
    return import_files([file]).pk


def test_a_void_takes_out_that_import_alone_and_can_be_undone(imported, file, tmp_path):
    make_live_vote(make_submission("ada"), make_submission("bo"))
    import_files([file])
    import_files([write_csv(tmp_path / "later.csv", rigged_rows(3))])
    assert num_rated() == 54
    void_import(imported, actor=None)
    assert num_rated() == 4
    restore_import(imported, actor=None)
    assert num_rated() == 54


def test_voiding_an_import_that_added_nothing_leaves_the_next_alone(imported, file, tmp_path):
    empty = import_files([file])
    import_files([write_csv(tmp_path / "later.csv", rigged_rows(3))])
    void_import(empty.pk, actor=None)
    assert num_rated() == 53


def test_a_restore_leaves_a_vote_that_was_voided_by_itself(imported):
    void_vote(Vote.objects.first(), actor=None)
    void_import(imported, actor=None)
    restore_import(imported, actor=None)
    assert num_rated() == 49


def test_lifting_a_ban_counts_no_vote_of_a_void_import(imported):
    voter = ban_voter(Voter.objects.first(), actor=None)
    void_import(imported, actor=None)
    unban_voter(voter, actor=None)
    assert not Vote.objects.filter(excluded_reason="").exists()


def test_a_restore_leaves_what_another_arena_voided(db, tmp_path):
    header = [*HEADER[:3], "excluded_reason"]
    file = write_csv(tmp_path / "theirs.csv", [("x", "y", "tie", "import_voided")], header)
    key = import_files([file]).pk
    void_import(key, actor=None)
    restore_import(key, actor=None)
    assert not Vote.objects.get().counted


def test_a_worker_completes_a_void_that_was_killed(imported):
    with killed_in(voiding, "_change_next_votes", after=1):
        void_import(imported, actor=None)
    finish_voiding()
    assert not Vote.objects.filter(excluded_reason="").exists()


def test_the_same_file_again_stays_void_and_says_why(imported, file):
    void_import(imported, actor=None)
    again = import_files([file])
    assert again.num_added == 0
    assert f"import {imported}, which had been voided" in again.overlap_note
    restore_import(imported, actor=None)
    assert num_rated() == 50


def test_an_export_with_void_votes_adds_nothing(imported, tmp_path):
    void_import(imported, actor=None)
    with (tmp_path / "export").open("wb") as stream:
        write_votes(export_votes("jsonl", text=False, actor=None), stream, "jsonl")
    assert import_files([stream.name]).num_added == 0


def test_a_mended_file_and_the_import_that_it_replaced_never_both_count(imported, tmp_path):
    void_import(imported, actor=None)
    mended = write_csv(tmp_path / "mended.csv", honest_rows(45))
    second, third = import_files([mended]), import_files([mended])
    assert (second.num_added, third.num_added, num_rated()) == (45, 0, 45)
    with pytest.raises(Conflict, match=f"Void import {second.pk} first"):
        restore_import(imported, actor=None)
    void_import(second.pk, actor=None)
    restore_import(imported, actor=None)
    with pytest.raises(Conflict, match=f"Void import {imported} first"):
        restore_import(second.pk, actor=None)


def test_a_developer_cannot_void(imported, developer):
    with pytest.raises(Forbidden):
        void_import(imported, actor=developer)


def test_the_page_offers_a_void_and_then_a_restore(imported, client, operator):
    client.force_login(operator)
    assert f"Void import {imported}" in client.get("/operate/imports/").text
    page = client.post(f"/operate/imports/{imported}/change/", {"action": "void"}, follow=True)
    assert f"Restore import {imported}" in page.text
    assert not Vote.objects.filter(excluded_reason="").exists()
