import pytest

from arena.battles.models import Vote, VoteChange, Voter
from arena.battles.voting import exclusions
from arena.battles.voting.exclusions import (
    ban_voter,
    clear_voter,
    flag_voter,
    restore_vote,
    unban_voter,
    void_vote,
)
from arena.core.errors import Forbidden
from arena.core.models import AuditEntry
from tests.arena.battles.factories import make_vote, make_voter


@pytest.fixture
def voter(db):
    return make_voter()


def reasons():
    return list(Vote.objects.order_by("id").values_list("excluded_reason", flat=True))


def test_undoing_each_exclusion_uncovers_the_one_before(models, voter, operator):
    leaked = make_vote(*models, voter=voter, excluded_reason="leak")
    make_vote(*models, voter=voter)
    flag_voter(voter, actor=None, reason="Always picks one model.")
    ban_voter(voter, actor=operator)
    void_vote(leaked, actor=operator)
    assert reasons() == ["voided", "banned"]
    unban_voter(voter, actor=operator)
    assert reasons() == ["voided", "flagged"]
    restore_vote(leaked, actor=operator)
    assert reasons() == ["flagged", "flagged"]
    clear_voter(voter, actor=operator)
    assert reasons() == ["leak", ""]


def test_a_ban_spares_other_voters(models, voter, operator):
    make_vote(*models, voter=make_voter())
    ban_voter(voter, actor=operator)
    assert reasons() == [""]


def test_a_void_is_announced_and_audited_once(models, operator):
    vote = make_vote(*models)
    VoteChange.objects.all().delete()
    for _ in range(2):
        assert not void_vote(vote, actor=operator, reason="Spam").counted
    assert VoteChange.objects.get().vote == vote
    assert AuditEntry.objects.values_list("action", "detail").get() == ("void vote", "Spam")


def test_a_change_to_many_votes_asks_for_a_reload(models, voter, operator, monkeypatch):
    monkeypatch.setattr(exclusions, "MOST_CHANGES_LISTED", 2)
    for _ in range(4):
        make_vote(*models, voter=voter)
    VoteChange.objects.all().delete()
    ban_voter(voter, actor=operator)
    assert VoteChange.objects.get().vote is None
    assert reasons() == ["banned"] * 4


def test_the_detector_leaves_a_cleared_voter_alone(voter, operator):
    clear_voter(voter, actor=operator)
    assert flag_voter(voter, actor=None, reason="Again.").flagged_at is None


def test_undoing_a_clear_keeps_the_detectors_grounds(voter, operator):
    flag_voter(voter, actor=None, reason="Odd.", evidence={"e_value": 300})
    clear_voter(voter, actor=operator)
    again = flag_voter(voter, actor=operator, reason="")
    assert (again.flag_reason, again.flag_evidence) == ("Odd.", {"e_value": 300})
    assert (bool(again.flagged_at), again.cleared_at) == (True, None)


def test_new_grounds_replace_the_old_and_are_audited_once(voter):
    first = flag_voter(voter, actor=None, reason="Odd.", evidence={"e_value": 300})
    for _ in range(2):
        again = flag_voter(voter, actor=None, reason="Odder.", evidence={"e_value": 900})
    assert (again.flag_reason, again.flag_evidence) == ("Odder.", {"e_value": 900})
    assert again.flagged_at == first.flagged_at
    assert sorted(AuditEntry.objects.values_list("detail", flat=True)) == ["Odd.", "Odder."]


def test_a_flag_only_reports_an_imported_voter(models):
    voter = make_voter(kind=Voter.Kind.IMPORTED)
    make_vote(*models, voter=voter)
    assert flag_voter(voter, actor=None, reason="Odd.", evidence={"e_value": 300}).flagged_at
    assert reasons() == [""]


def test_a_developer_can_neither_void_nor_ban(models, voter, developer):
    with pytest.raises(Forbidden):
        void_vote(make_vote(*models), actor=developer)
    with pytest.raises(Forbidden):
        ban_voter(voter, actor=developer)
