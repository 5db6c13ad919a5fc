"""The faults that other leaderboards had, checked on what this one publishes."""

import csv
import itertools

import pytest

from arena.battles.models import Battle, Vote, VoteChange
from arena.battles.voting.exclusions import restore_vote, void_vote
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.leaderboard.standings import latest_snapshot
from arena.submissions.lifecycle.actions import deactivate
from ratings.formats import read_votes
from tests.arena.battles.factories import make_voter
from tests.arena.leaderboard.factories import make_external, play, ratings, run_jobs
from tests.arena.leaderboard.seeding import store_imported
from tests.arena.submissions.factories import make_submission
from tests.ratings.votes import width
from tests.support import public_data

pytestmark = pytest.mark.django_db


def rated(**filters):
    recompute_ratings()
    return ratings(**filters)


def test_order_sides_and_names_do_not_matter():
    a, b, z, y = make_external("a", "b", "z", "y")
    play(a, b, 12, 5, 3)
    play(y, z, ties=3)
    play(y, z, 5, 12)
    rows = rated()
    assert (rows["a"].elo_rating, rows["a"].elo_lower) == pytest.approx(
        (rows["z"].elo_rating, rows["z"].elo_lower)
    )


def test_three_wins_neither_top_a_settled_board_nor_move_it(trio):
    before = rated()
    play(make_submission("lucky"), trio[0], 3)
    after = rated()
    assert after["lucky_v1"].rank == 4
    assert after["lucky_v1"].provisional
    for name, row in before.items():
        assert after[name].elo_rating == pytest.approx(row.elo_rating, abs=3)
        assert width(after[name]) == pytest.approx(width(row), rel=0.05)


def test_two_ties_give_a_wide_interval():
    play(*make_external("a", "b"), ties=2)
    assert width(rated()["a"]) > 200


def test_eleven_wins_to_nine_leave_both_ranks_open():
    play(*make_external("a", "b"), 11, 9)
    assert [(row.rank_best, row.rank_worst) for row in rated().values()] == [(1, 2), (1, 2)]


def test_a_chain_of_unbeaten_records_is_rated_in_order():
    names = [f"model {number:02}" for number in range(15)]
    for better, worse in itertools.pairwise(make_external(*names)):
        play(better, worse, 5)
    assert list(rated(sort="-elo_rating")) == names


def test_groups_that_never_met_are_ranked_apart():
    a, b, c, d = make_external(*"abcd")
    play(a, b, 30, 10)
    play(c, d, 15, 5)
    places = {name: (row.group, row.rank) for name, row in rated().items()}
    assert places == {"a": (0, 1), "b": (0, 2), "c": (1, 1), "d": (1, 2)}


def test_unrelated_models_leave_a_gap_as_it_was():
    a, b, c, d = make_external(*"abcd")
    play(a, b, 70, 30)
    before = rated()
    play(c, b, 60, 40)
    play(c, d, 20, 80)
    after = rated()
    gaps = [rows["a"].elo_rating - rows["b"].elo_rating for rows in (before, after)]
    assert gaps[1] == pytest.approx(gaps[0], abs=1)


def test_an_anchor_shifts_every_rating_alike(loser, settings):
    before = rated()
    settings.RINGSIDE_ANCHOR = ("weak_v1", 1500.0)
    after = rated()
    shift = 1500 - before["weak_v1"].elo_rating
    assert list(after) == list(before)
    assert [row.elo_lower - shift for row in after.values()] == pytest.approx(
        [row.elo_lower for row in before.values()]
    )


def test_an_anchor_with_no_battle_is_ignored(trio, settings):
    settings.RINGSIDE_ANCHOR = ("absent", 1500.0)
    assert rated()["ada_v1"].elo_rating == pytest.approx(1000)
    assert latest_snapshot().anchor == ""


def test_a_void_can_be_undone(trio, operator):
    [vote] = play(*trio[:2], 1)
    void_vote(vote, actor=operator)
    assert (rated()["ada_v1"].num_battles, latest_snapshot().excluded) == (120, {"voided": 1})
    restore_vote(vote, actor=operator)
    assert (rated()["ada_v1"].num_battles, latest_snapshot().excluded) == (121, {})


def test_votes_outlive_a_retirement_and_an_account(trio, developer):
    gone = make_submission("gone", owner=developer)
    play(gone, trio[0], 4, 6, voters=[make_voter(user=developer)])
    deactivate(gone, actor=developer)
    developer.delete()
    assert rated()["gone_v1"].num_battles == 10
    assert "gone_v1" not in ratings(status="not_retired")


def test_a_category_is_rated_on_its_own_votes():
    a, b, _ = make_external("a", "b", "idle")
    play(a, b, 40, 5, category="code")
    play(a, b, 5, 20, category="poems")
    run_jobs()
    assert [list(ratings(category=name)) for name in ("code", "poems")] == [["a", "b"], ["b", "a"]]
    assert ratings(category="poems")["a"].num_battles == 25


def test_a_vote_rates_no_other_category_again():
    a, b = make_external("a", "b")
    play(a, b, 4, 5, category="code")
    play(a, b, 5, 2, category="poems")
    run_jobs()
    code = latest_snapshot(category="code")
    play(a, b, 1, category="poems")
    run_jobs()
    assert latest_snapshot(category="code") == code
    assert latest_snapshot(category="poems").num_battles == 8


def test_a_category_goes_with_its_last_counted_vote():
    [vote] = play(*make_external("a", "b"), 1, category="code")
    run_jobs()
    void_vote(vote, actor=None)
    run_jobs()
    assert ratings(category="code") == {}


def test_style_control_takes_out_what_length_explains():
    wordy, terse = make_external("wordy", "terse")
    plain = {f"{name}_{side}": 0 for name in ("headers", "lists", "bold") for side in "ab"}
    play(wordy, terse, 240, 60, tokens_a=400, tokens_b=100, **plain)
    play(wordy, terse, 10, 40, tokens_a=100, tokens_b=400, **plain)
    run_jobs()
    assert ratings()["wordy"].elo_rating > 1070
    assert ratings(style_control=True)["wordy"].elo_rating == pytest.approx(1000, abs=5)


def test_style_control_without_features_gives_the_plain_ratings(loser):
    run_jobs()
    assert ratings(style_control=True)["weak_v1"].elo_rating == ratings()["weak_v1"].elo_rating


def test_real_votes_get_their_reference_ratings():
    store_imported(list(read_votes(public_data("llmfao-crowd-comparisons.csv"))))
    run_jobs()
    with public_data("llmfao-ratings.csv").open() as file:
        reference = {row["model"]: float(row["rating"]) for row in csv.DictReader(file)}
    assert {name: row.elo_rating for name, row in ratings().items()} == pytest.approx(
        reference, abs=1
    )


@pytest.mark.parametrize("live", [False, True], ids=["imported", "live"])
def test_votes_on_the_same_prompts_widen_the_interval(live):
    a, b = make_submission("a"), make_submission("b")
    votes = [play(a, b, wins, 40 - wins, live=live) for wins in (36, 4, 30, 10)]
    before = width(rated()["a_v1"])
    for number, alike in enumerate(votes):
        if live:
            Battle.objects.filter(vote__in=alike).update(prompt_digest=number)
        else:
            Vote.objects.filter(pk__in=[vote.pk for vote in alike]).update(prompt=number)
        VoteChange.objects.create(vote=alike[0])
    assert width(rated()["a_v1"]) > 4 * before


def test_a_feature_that_cannot_be_separated_is_dropped_and_the_page_says_so(client):
    bold, plain, weak = make_external("bold", "plain", "weak")
    even = {f"{name}_{side}": 0 for name in ("tokens", "headers", "lists") for side in "ab"}
    play(bold, plain, 70, 30, bold_a=3, bold_b=0, **even)
    play(bold, weak, 80, 20, bold_a=3, bold_b=0, **even)
    play(plain, weak, 60, 40, bold_a=0, bold_b=0, **even)
    run_jobs()
    assert list(ratings(style_control=True)) == ["bold", "plain", "weak"]
    assert width(ratings(style_control=True)["bold"]) == pytest.approx(
        width(ratings()["bold"]), abs=0.1
    )
    assert "Not adjusted for: bold." in client.get("/leaderboard/?style_control=on").text
