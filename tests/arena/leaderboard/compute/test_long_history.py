"""After many retirements, a vote refits and writes only the running models."""

from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.models import Vote
from arena.battles.voting.exclusions import void_vote
from arena.leaderboard.compute import bases
from arena.leaderboard.compute.recompute import rebuild_ratings, recompute_ratings, request_rebuild
from arena.leaderboard.models import PastSummary, Snapshot, Standing
from arena.leaderboard.records import unpack_records
from arena.leaderboard.standings import STANDING_FIELDS, latest_snapshot, standings_in, standings_of
from arena.leaderboard.tasks import THROTTLED_JOBS
from arena.leaderboard.vote_cache.loading import load_vote_cache
from arena.submissions.lifecycle.actions import deactivate
from arena.submissions.models import Status, Submission
from benchmarks.growth import store_succession
from ratings import Battles, rate
from tests.arena.battles.factories import make_voter
from tests.arena.leaderboard.factories import play, ratings, run_jobs
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db


@pytest.fixture
def running():
    """Five, after 55 predecessors."""
    models = store_succession(60, votes_each=60, categories=["code"])
    run_jobs()
    return models


@pytest.fixture
def no_full_fit(running, monkeypatch):
    monkeypatch.setattr(bases, "summarise", None)


def full_fit():
    names = "submission_a__submission_id", "submission_b__submission_id", "outcome", "prompt"
    votes = Vote.objects.filter(excluded_reason="").values_list(*names, "voter")
    a, b, winners, prompts, voters = zip(*votes, strict=True)
    battles = Battles.from_columns(a, b, winners, voter=voters, prompt=[p or None for p in prompts])
    current = Submission.objects.filter(status=Status.DEPLOYED).values_list("submission_id")
    return rate(battles, current=[name for [name] in current])


def assert_agrees_with_a_full_fit(elo):
    table, rows = full_fit(), ratings()
    for row in table.rows:
        assert rows[row.model].elo_rating == pytest.approx(row.elo_rating, abs=elo)
        assert rows[row.model].num_battles == row.num_battles


def test_the_board_is_that_of_a_full_fit(running):
    table, rows = full_fit(), ratings()
    assert latest_snapshot().base is not None
    assert list(rows) == [row.model for row in table.rows]
    for row in table.rows:
        shown = [getattr(rows[row.model], name) for name in STANDING_FIELDS]
        assert shown == pytest.approx([getattr(row, name) for name in STANDING_FIELDS], abs=0.01)


def test_a_vote_writes_only_the_running_models_on_every_board(running, no_full_fit):
    before = Standing.objects.latest("pk").pk
    play(*running[:2], 1, category="code")
    run_jobs()
    written = Standing.objects.filter(pk__gt=before)
    assert (written.count(), {each.submission for each in written}) == (4 * 5, set(running))
    assert_agrees_with_a_full_fit(elo=1)


@pytest.mark.parametrize("category", ["", "code"])
def test_a_quick_fit_caps_a_network_as_a_full_fit_does(running, no_full_fit, category):
    before = ratings(category=category)[running[0].submission_id].elo_rating
    flood = make_voter(kind="network", cleared_at=timezone.now())
    play(*running[:2], 200, live=True, source=flood, category="code")
    recompute_ratings()
    THROTTLED_JOBS["variants"].run()
    votes, rows = load_vote_cache(), ratings(category=category)
    table = rate(votes.battles(votes.in_category(category)))
    for model in running:
        shown = rows[model.submission_id]
        assert shown.elo_rating == pytest.approx(table[model.submission_id].elo_rating, abs=1)
    assert 0 < rows[running[0].submission_id].elo_rating - before < 15


def test_ranks_stay_in_order_as_a_running_model_passes_past_ones(running, no_full_fit):
    before = ratings()[running[0].submission_id].rank
    for rival in running[1:]:
        play(rival, running[0], 15)
    recompute_ratings()
    rows = list(ratings().values())
    assert ratings()[running[0].submission_id].rank > before + 1
    assert [row.rank for row in rows] == list(range(1, 61))
    assert rows == sorted(rows, key=lambda row: -row.celo_rating)
    assert all(row.rank_best <= row.rank <= row.rank_worst for row in rows)
    assert standings_of(rows) == {
        row.pk: {name: getattr(row, name) for name in STANDING_FIELDS} for row in rows
    }


def test_a_newcomer_and_a_retirement_need_no_full_fit(running, no_full_fit):
    play(make_submission("new"), running[0], 2)
    deactivate(running[1], actor=None)
    run_jobs()
    assert_agrees_with_a_full_fit(elo=1)
    assert ratings()[running[1].submission_id].running_rank_best is None


def test_a_full_fit_follows_when_the_past_has_fallen_behind(running):
    base = latest_snapshot().base
    play(*running[:2], 5)
    run_jobs()
    assert latest_snapshot().base == base
    assert timezone.now() < latest_snapshot().refit_after <= base.created_at + timedelta(hours=1)
    Snapshot.objects.exclude(refit_after=None).update(refit_after=timezone.now())
    run_jobs()
    assert latest_snapshot().refit_after is None
    assert_agrees_with_a_full_fit(elo=0.01)


def test_a_large_move_brings_the_full_fit_at_once(running):
    play(*running[:2], 400)
    run_jobs()
    assert_agrees_with_a_full_fit(elo=0.01)


def test_voiding_an_old_vote_is_rated_at_once(running):
    void_vote(Vote.objects.earliest("pk"), actor=None)
    recompute_ratings()
    assert_agrees_with_a_full_fit(elo=0.01)


def test_a_model_that_returns_is_listed_once_with_all_its_battles(running):
    veteran = Submission.objects.earliest("pk")
    Submission.objects.filter(pk=veteran.pk).update(status=Status.DEPLOYED)
    play(veteran, running[0], 1)
    recompute_ratings()
    assert sorted(row.rank for row in ratings().values()) == list(range(1, 61))
    assert_agrees_with_a_full_fit(elo=0.01)


def test_a_running_model_keeps_its_record_against_past_ones(running):
    play(*running[:2], 1)
    recompute_ratings()
    [standing] = standings_in(latest_snapshot(), [running[0].pk])
    records = unpack_records(standing.opponents)
    assert len(records) == 8
    assert sum(record.battles for record in records.values()) == standing.num_battles


def test_old_bases_go(running):
    for _ in range(4):
        request_rebuild(actor=None)
        rebuild_ratings()
        recompute_ratings()
        recompute_ratings()
    assert (
        PastSummary.objects.filter(snapshot__category="", snapshot__style_control=False).count()
        == 2
    )


def test_the_page_ranks_the_running_among_themselves(running, client):
    for rival in running[1:]:
        play(running[0], rival, 200)
    run_jobs()
    page = client.get("/leaderboard/").text
    assert "1st of those running" in page
    assert "compares with those running now" in page
    past = Submission.objects.earliest("pk").submission_id
    assert client.get(f"/leaderboard/compare/?a={past}").status_code == 200
