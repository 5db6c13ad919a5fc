from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.django import TestCase

from arena.battles.matchmaking import load_pair_weights, pair_weights_version
from arena.battles.models import Vote, VoteChange
from arena.battles.voting.exclusions import ban_voter, restore_vote, unban_voter, void_vote
from arena.core.leases import hold_lease
from arena.core.policy import update_policy
from arena.leaderboard import tasks
from arena.leaderboard.compute import recompute, snapshots
from arena.leaderboard.compute.recompute import rebuild_ratings, recompute_ratings, request_rebuild
from arena.leaderboard.models import Progress, RatingPoint, Rebuild, Snapshot, VoteBlock
from arena.leaderboard.standings import UNRATED, latest_snapshot, standings_of
from arena.leaderboard.vote_cache import loading, packing, totals
from arena.submissions.lifecycle.actions import deactivate
from ratings import Battles, rate
from tests.arena.battles.factories import make_vote, make_voter
from tests.arena.leaderboard.factories import make_external, play, ratings, run_jobs
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db


def figures():
    return {name: (row.elo_rating, row.elo_lower) for name, row in ratings().items()}


def test_the_first_vote_is_rated():
    a, b = make_submission("a"), make_submission("b")
    make_vote(a, b, "b")
    assert recompute_ratings()
    assert [(row.rank, row.num_wins) for row in ratings().values()] == [(1, 1), (2, 0)]
    assert list(ratings()) == ["b_v1", "a_v1"]


def test_a_model_has_no_figures_before_its_first_battle(trio, django_assert_num_queries):
    newcomer = make_submission("new")
    recompute_ratings()
    with django_assert_num_queries(1):
        found = standings_of([*trio, newcomer])
    assert found[newcomer.pk] == UNRATED
    assert found[trio[0].pk]["num_battles"] == 120


def test_a_burst_of_votes_is_one_run(trio):
    assert [recompute_ratings(), recompute_ratings()] == [True, False]
    assert Snapshot.objects.count() == 1
    assert not VoteChange.objects.exists()


def test_an_idle_tick_writes_nothing(trio):
    run_jobs()
    verbs = []

    # Django's own log has no text for a statement that PostgreSQL has prepared.
    def record(execute, sql, *rest):
        verbs.append(sql.split()[0])
        return execute(sql, *rest)

    with connection.execute_wrapper(record):
        tasks.tick()
    assert (set(verbs), len(verbs) <= 15) == ({"SELECT"}, True)


def test_the_tick_queues_the_slower_jobs(trio, monkeypatch):
    queued = []
    monkeypatch.setattr(tasks, "enqueue", lambda name, *rest: queued.append((name, *rest)))
    request_rebuild(actor=None)
    tasks.tick()
    assert latest_snapshot().num_battles == 180
    assert queued == [
        (tasks.run_throttled.name, "review"),
        (tasks.run_throttled.name, "variants"),
        (tasks.rebuild.name,),
    ]


def test_a_slower_job_rests_between_runs(trio):
    run_jobs()
    Progress.objects.update(rest_until=timezone.now() + timedelta(minutes=1))
    play(*trio[:2], 1)
    assert recompute_ratings()
    assert not tasks.THROTTLED_JOBS["review"].is_waiting(latest_snapshot())


def test_only_one_worker_recomputes(trio):
    with hold_lease("ratings"):
        assert not recompute_ratings()
    assert recompute_ratings()


def test_a_change_of_policy_is_noticed(trio):
    recompute_ratings()
    update_policy({"min_battles": 500}, actor=None)
    recompute_ratings()
    assert all(row.provisional for row in ratings().values())


def test_the_matchmaker_gets_pair_weights_for_the_running_models(trio):
    recompute_ratings()
    deactivate(trio[2], actor=None)
    recompute_ratings()
    assert load_pair_weights(pair_weights_version()).models == ("ada_v1", "bo_v1")


def test_a_new_vote_reads_only_its_own_block_even_after_a_restart(trio, small_blocks, monkeypatch):
    recompute_ratings()
    packed, pack_block = [], packing.pack_block
    monkeypatch.setattr(packing, "pack_block", lambda n: packed.append(n) or pack_block(n))
    monkeypatch.setattr(loading, "pack_block", None)
    monkeypatch.setattr(loading, "_loaded", {})
    vote = make_vote(*trio[:2])
    recompute_ratings()
    assert packed == [vote.pk // 16]
    assert latest_snapshot().num_battles == 181


def test_a_change_to_many_reads_only_the_blocks_that_differ(trio, small_blocks, monkeypatch):
    recompute_ratings()
    packed, pack_block = [], packing.pack_block
    monkeypatch.setattr(packing, "pack_block", lambda n: packed.append(n) or pack_block(n))
    vote = Vote.objects.order_by("pk")[40]
    Vote.objects.filter(pk=vote.pk).update(excluded_reason="banned")
    VoteChange.objects.create(vote=None)
    recompute_ratings()
    assert packed == [vote.pk // 16]
    assert latest_snapshot().excluded == {"banned": 1}


def test_a_vote_that_commits_late_with_a_low_id_is_counted(trio, small_blocks):
    early = make_vote(*trio[:2], id=10**6)
    recompute_ratings()
    make_vote(*trio[:2], id=early.pk - 100)
    recompute_ratings()
    assert latest_snapshot().num_battles == 182


def test_a_vote_cast_during_a_run_is_in_the_next(trio, monkeypatch):
    pack_block = packing.pack_block

    def pack_then_vote(number):
        block = pack_block(number)
        make_vote(*trio[:2])
        return block

    with monkeypatch.context() as patch:
        patch.setattr(packing, "pack_block", pack_then_vote)
        recompute_ratings()
    recompute_ratings()
    assert latest_snapshot().num_battles == Vote.objects.count() > 180


def test_a_run_that_dies_shows_nothing_and_is_made_again(trio, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):  # noqa: PT012
        patch.setattr(recompute, "publish", None)
        recompute_ratings()
    assert latest_snapshot() is None
    assert recompute_ratings()
    assert [each.num_battles for each in Snapshot.objects.all()] == [180]


def test_a_rebuild_changes_nothing_in_a_sound_arena(loser, small_blocks):
    recompute_ratings()
    before, snapshot = figures(), latest_snapshot()
    request_rebuild(actor=None)
    rebuild_ratings()
    recompute_ratings()
    assert latest_snapshot() != snapshot
    assert figures() == before
    assert not Rebuild.objects.filter(finished_at=None).exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda: VoteBlock.objects.update(data=b"rubbish"),
        lambda: VoteBlock.objects.all().delete(),
        lambda: VoteBlock(10**4, *VoteBlock.objects.values_list("digest", "data")[1]).save(),
    ],
    ids=["overwritten", "deleted", "doubled"],
)
def test_a_rebuild_repairs_damaged_blocks(loser, small_blocks, monkeypatch, damage):
    recompute_ratings()
    before = figures()
    damage()
    monkeypatch.setattr(loading, "_loaded", {})
    request_rebuild(actor=None)
    rebuild_ratings()
    recompute_ratings()
    assert figures() == before


def test_old_snapshots_go_and_their_history_stays():
    a, b = make_external("a", "b")
    for _ in range(8):
        play(a, b, 2, 1)
        recompute_ratings()
    assert Snapshot.objects.count() == snapshots.SNAPSHOTS_KEPT
    points = RatingPoint.objects.filter(submission=a).order_by("pk")
    assert [point.num_battles for point in points] == list(range(3, 25, 3))


def test_history_skips_a_change_too_small_to_see(trio):
    recompute_ratings()
    play(*trio[:2], 1)
    recompute_ratings()
    assert RatingPoint.objects.count() == 3


def test_a_judges_soft_preference_is_rated_as_such():
    a, b = make_external("a", "b")
    play(a, b, 200, chance_a=0.64)
    recompute_ratings()
    assert ratings()["a"].elo_rating - ratings()["b"].elo_rating == pytest.approx(100, abs=2)


def test_many_rare_reasons_for_exclusion_are_counted_together(trio):
    for number in range(25):
        make_vote(*trio[:2], excluded_reason=f"reason {number}")
    recompute_ratings()
    excluded = latest_snapshot().excluded
    assert (len(excluded), excluded[totals.OTHER_REASONS], sum(excluded.values())) == (
        21,
        5,
        25,
    )


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["vote", "vote", "vote", "void", "restore", "ban", "unban", "recompute"]),
        st.integers(0, 1000),
    ),
    max_size=40,
)


@pytest.mark.usefixtures("small_blocks")
class TestAgainstTheVoteTable(TestCase):
    @pytest.fixture(autouse=True)
    def bans_do_not_list_their_votes(self, monkeypatch):
        monkeypatch.setattr("arena.battles.voting.exclusions.MOST_CHANGES_LISTED", 1)

    @settings(max_examples=25)
    @given(STEPS)
    def test_any_history_ends_in_the_ratings_of_the_counted_votes(self, steps):
        models, voters = make_external("a", "b", "c"), [make_voter() for _ in range(4)]
        votes = play(*models[:2], 10, 8, voters=voters)
        for step, n in steps:
            if step == "vote":
                pair, outcome = (models[n % 3], models[n % 3 - 1]), ("a", "b", "tie")[n % 7 % 3]
                votes.append(make_vote(*pair, outcome, voter=voters[n % 4]))
            elif step in ("void", "restore"):
                (void_vote if step == "void" else restore_vote)(votes[n % len(votes)], actor=None)
            elif step in ("ban", "unban"):
                (ban_voter if step == "ban" else unban_voter)(voters[n % 4], actor=None)
            else:
                recompute_ratings()
            for voter in voters:
                voter.refresh_from_db()
        recompute_ratings()

        expected = rate(
            Battles.from_records(
                {
                    "model_a": vote.submission_a.submission_id,
                    "model_b": vote.submission_b.submission_id,
                    "winner": vote.outcome,
                    "voter": vote.voter_id,
                }
                for vote in Vote.objects.filter(excluded_reason="")
            )
        )
        rated = {name: pair for name, pair in figures().items() if pair[0] is not None}
        assert rated == {
            row.model: pytest.approx((row.elo_rating, row.elo_lower)) for row in expected.rows
        }
