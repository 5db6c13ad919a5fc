import csv
import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.battles.models import Vote, Voter
from arena.battles.voting.exclusions import ban_voter, clear_voter
from arena.core.errors import Forbidden, InvalidInput
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.leaderboard.exports.exporting import export_votes
from arena.leaderboard.imports import checking, importing, storing
from arena.leaderboard.imports.importing import finish_imports, import_files, upload_file
from arena.leaderboard.imports.models import StagedBatch, UploadPiece, VoteImport
from arena.leaderboard.standings import latest_snapshot, standings_of
from arena.submissions.models import Submission
from tests.arena.battles.factories import make_live_vote, make_voter
from tests.arena.leaderboard.imports.files import honest_rows, rigged_rows, write_csv
from tests.arena.submissions.factories import make_submission
from tests.support import public_data


class Killed(BaseException):
    pass


@contextmanager
def killed_in(module, name, *, after):
    """The work stops dead in that function, once it has run `after` times."""
    real, calls = getattr(module, name), iter(range(after))

    def dying(*arguments, **options):
        if next(calls, None) is None:
            raise Killed
        return real(*arguments, **options)

    with patch.object(module, name, dying), pytest.raises(Killed):
        yield


def upload(path, operator):
    sent = SimpleUploadedFile("sent.csv", Path(path).read_bytes())
    return upload_file(sent, exclude_flagged=False, actor=operator)


def num_rated():
    recompute_ratings()
    return latest_snapshot().num_battles


def test_a_vote_keeps_its_voter_time_category_and_style(db, tmp_path):
    row = {"model_a": "x", "model_b": "y", "winner": "tie (bothbad)", "judge": "ann"}
    row |= {"tstamp": 1_700_000_000, "category": "poems", "prompt": "Hi"}
    row |= {"response_a": "# A\n- **b**", "response_b": "no"}
    (tmp_path / "one.jsonl").write_text(json.dumps(row))
    import_files([str(tmp_path / "one.jsonl")])
    vote = Vote.objects.get()
    assert (vote.outcome, vote.voter.name, vote.category) == ("both_bad", "ann", "poems")
    assert vote.created_at == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    assert (vote.headers_a, vote.lists_a, vote.bold_a, vote.bold_b) == (1, 1, 1, 0)
    assert (vote.submission_a.submission_id, vote.submission_a.status) == ("x", "external")


def test_the_same_file_twice_adds_nothing(file):
    first, second = import_files([file]), import_files([file])
    assert (first.num_added, second.num_added, second.num_known) == (50, 0, 50)
    assert Vote.objects.count() == 50


def test_overlapping_files_add_each_vote_once(file, tmp_path):
    longer = write_csv(tmp_path / "longer.csv", honest_rows(65))
    assert import_files([file, longer]).num_added == Vote.objects.count() == 65


def questions(path, winners):
    """The last row has no question."""
    rows = [("x", "y", winner, f"question-{number:08}") for number, winner in enumerate(winners)]
    header = ["model_a", "model_b", "winner", "question_id"]
    return write_csv(path, [*rows, ("x", "y", "tie", "")], header)


def test_two_files_of_votes_on_the_same_questions_both_count(db, tmp_path):
    files = [questions(tmp_path / f"{winners}.csv", winners) for winners in ("aa", "ab", "aa")]
    assert [import_files([file]).num_added for file in files] == [3, 3, 0]


def test_votes_that_an_earlier_release_knew_by_their_question_are_recognised(db, tmp_path):
    file = questions(tmp_path / "votes.csv", "ab")
    import_files([file])
    stored_then = [
        "489dec93117942235f94a3c22c2ea6ed-1",
        "b497446b290162589fa4247346f8c4fd-1",
        "409b1772629e47b17e8456af6f86245f",
    ]
    for vote, key in zip(Vote.objects.order_by("pk"), stored_then, strict=True):
        Vote.objects.filter(pk=vote.pk).update(key=key)
    assert import_files([file]).num_added == 0


def test_a_bad_row_in_the_last_file_stores_nothing(file, tmp_path):
    bad = write_csv(tmp_path / "bad.csv", [("x", "y", "perhaps")], ["model_a", "model_b", "winner"])
    record = import_files([file, bad])
    assert record.state == "failed"
    assert all(part in record.error for part in ("bad.csv", "row 2", "perhaps"))
    assert not any(model.objects.exists() for model in (Vote, Voter, Submission, StagedBatch))


def test_a_file_without_votes_is_refused(db, tmp_path):
    assert "holds no votes" in import_files([write_csv(tmp_path / "none.csv", [])]).error


def test_the_limit_on_models_counts_those_already_here(file, monkeypatch):
    monkeypatch.setattr("ratings.formats.limits.MAX_MODELS", 4)
    make_submission("ada")
    assert "limit of 4 models" in import_files([file]).error
    assert not Vote.objects.exists()


def test_an_address_is_never_stored(db, tmp_path):
    header = ["model_a", "model_b", "winner", "ip"]
    import_files([write_csv(tmp_path / "log.csv", [("x", "y", "tie", "203.0.113.9")], header)])
    assert Voter.objects.get().name.startswith("anon-")


def test_a_banned_voters_new_votes_are_excluded(file):
    ban_voter(make_voter("voter3", kind="imported"), actor=None)
    import_files([file])
    excluded = Vote.objects.exclude(excluded_reason="")
    assert set(excluded.values_list("voter__name", "excluded_reason")) == {("voter3", "banned")}


def test_half_an_import_is_neither_rated_nor_exported_while_live_votes_are(file):
    with killed_in(storing, "_insert", after=3):
        import_files([file])
    make_live_vote(make_submission("ada"), make_submission("bo"))
    assert Vote.objects.count() == 31
    assert num_rated() == len(list(export_votes("jsonl", text=False, actor=None))) == 1


def test_a_worker_completes_an_import_that_was_killed_while_storing(file):
    with killed_in(storing, "_insert", after=3):
        import_files([file])
    num_rated()
    finish_imports()
    assert VoteImport.objects.get().num_added == num_rated() == 50


def test_the_next_import_completes_one_that_was_killed(file):
    with killed_in(storing, "_insert", after=3):
        import_files([file])
    assert import_files([file]).num_known == num_rated() == 50


def test_a_command_killed_while_checking_leaves_nothing(file):
    with killed_in(checking, "stage_votes", after=3):
        import_files([file])
    finish_imports()
    assert "interrupted" in VoteImport.objects.get().error
    assert not any(model.objects.exists() for model in (Vote, Submission, StagedBatch))


def test_an_upload_is_read_again_after_its_worker_is_killed(file, operator, monkeypatch):
    monkeypatch.setattr(importing, "PIECE_BYTES", 500)
    upload(file, operator)
    with killed_in(checking, "stage_votes", after=3):
        finish_imports()
    finish_imports()
    assert VoteImport.objects.get().num_added == 50
    assert not UploadPiece.objects.exists()


def test_an_upload_that_keeps_killing_its_worker_is_given_up(file, operator):
    upload(file, operator)
    for _ in range(importing.MOST_ATTEMPTS):
        with killed_in(checking, "stage_votes", after=0):
            finish_imports()
    finish_imports()
    assert "stopped 3 times" in VoteImport.objects.get().error


def test_an_upload_that_broke_off_is_never_imported(file, operator):
    record = upload(file, operator)
    VoteImport.objects.update(state="receiving", created_at=record.created_at - timedelta(hours=2))
    finish_imports()
    assert VoteImport.objects.get().state == "failed"
    assert not UploadPiece.objects.exists()


def test_an_upload_past_the_limit_is_refused(file, operator, monkeypatch):
    monkeypatch.setattr(importing, "MAX_UPLOAD_BYTES", 100)
    with pytest.raises(InvalidInput, match="The limit is"):
        upload(file, operator)


def test_a_developer_cannot_upload(file, developer):
    with pytest.raises(Forbidden):
        upload(file, developer)


@pytest.fixture
def rigged(db, tmp_path):
    return write_csv(tmp_path / "rigged.csv", [*honest_rows(1000), *rigged_rows(40)])


def test_a_rigger_is_reported_and_still_counted(rigged):
    assert [flag["voter"] for flag in import_files([rigged]).flagged] == ["rigger"]
    assert Voter.objects.get(flagged_at__isnull=False).flag_evidence["model"] == "model0"
    assert num_rated() == 1040


def test_a_rigger_is_excluded_when_asked_even_afterwards(rigged):
    import_files([rigged])
    import_files([rigged], exclude_flagged=True)
    assert num_rated() == 1000


def test_a_cleared_voter_is_left_alone(rigged):
    clear_voter(make_voter("rigger", kind="imported"), actor=None)
    assert import_files([rigged], exclude_flagged=True).flagged == []


def test_real_votes_get_their_reference_ratings(db):
    assert import_files([str(public_data("llmfao-crowd-comparisons.csv"))]).num_added == 8931
    recompute_ratings()
    with public_data("llmfao-ratings.csv").open() as table:
        reference = {row["model"]: float(row["rating"]) for row in csv.DictReader(table)}
    models = Submission.objects.all()
    standings = standings_of(models)
    ratings = {model.submission_id: standings[model.pk]["elo_rating"] for model in models}
    assert ratings == pytest.approx(reference, abs=1)
