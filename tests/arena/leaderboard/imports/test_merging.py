"""Another arena's file that uses the ids of running submissions."""

import pytest

from arena.battles.models import Vote, Voter
from arena.leaderboard.imports.importing import import_files
from arena.leaderboard.retirement.risk import latest_risks, preview_risks
from arena.submissions.models import Submission
from tests.arena.leaderboard.factories import play, ratings, run_jobs
from tests.arena.leaderboard.imports.files import beatings, honest_rows, write_csv
from tests.arena.submissions.factories import make_submission

RIVALS = ["ada_v1", "bo_v1", "cy_v1"]


@pytest.fixture
def merge(tmp_path):
    return lambda rows: import_files([write_csv(tmp_path / "theirs.csv", rows)], merge=True)


def test_a_file_that_names_submissions_is_refused_with_them(trio, tmp_path):
    before = Vote.objects.count()
    file = write_csv(tmp_path / "theirs.csv", beatings(["ada_v1", "stranger"], "cy_v1", 2))
    assert "own ada_v1, cy_v1." in import_files([file]).error
    assert (Vote.objects.count(), Submission.objects.count()) == (before, 3)


def test_the_models_of_an_earlier_import_are_no_clash(file, tmp_path):
    import_files([file])
    assert import_files([write_csv(tmp_path / "more.csv", honest_rows(55))]).num_added == 5


def test_merged_votes_change_a_rating_and_no_retirement_risk(trio, merge):
    leader = make_submission("lead")
    for rival in trio:
        play(leader, rival, 40, 20, live=True)

    def risks():
        run_jobs()
        found = (*latest_risks(), *preview_risks())
        return [(each.submission_id, each.action, round(each.gap or 0)) for each in found]

    before = sorted(risks())
    merge(beatings(RIVALS, "lead_v1", 200))
    assert sorted(risks()) == before
    assert list(ratings())[-1] == "lead_v1"
    assert not Voter.objects.exclude(kind="imported").exclude(flagged_at=None).exists()


def test_merged_votes_save_no_loser(loser, merge):
    merge(row for rival in RIVALS for row in beatings(["weak_v1"], rival, 200))
    run_jobs()
    assert Submission.objects.get(status="inactive") == loser
