import csv
import json

import pytest

from arena.battles.models import Battle, Conversation, Vote, Voter
from arena.battles.voting.exclusions import void_vote
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.leaderboard.exports import exporting
from arena.leaderboard.imports.importing import import_files
from arena.leaderboard.standings import standings_of
from arena.submissions.models import Submission
from ratings import rate
from ratings.formats import EXPORT_FORMATS, write_votes
from ratings.formats.battles import read_battles
from tests.arena.battles.factories import make_battle, make_live_vote, make_vote, make_voter
from tests.arena.leaderboard.factories import play, ratings
from tests.arena.leaderboard.imports.files import write_csv
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "ROWS_AT_ONCE", 7)

    def to_file(file_format="jsonl", text=False):
        path = tmp_path / f"export.{file_format}"
        with path.open("wb") as stream:
            votes = exporting.export_votes(file_format, text=text, actor=None)
            write_votes(votes, stream, file_format, text=text)
        return path

    return to_file


@pytest.fixture
def pair(db):
    return make_submission("ada"), make_submission("bo")


@pytest.fixture
def arena(file, pair):
    """Imported, live and excluded votes."""
    import_files([file])
    imported = Submission.objects.get(submission_id="model1")
    for outcome in ("a", "a", "b", "tie", "both_bad"):
        make_live_vote(*pair, outcome)
        make_live_vote(pair[0], imported, outcome)
    make_live_vote(*pair, "b", excluded_reason="leak")
    void_vote(Vote.objects.first(), actor=None)


@pytest.fixture
def flooded(pair):
    """Ten networks are split. One more casts 40 votes for ada, each with a fresh cookie."""
    for outcome in "ab" * 5:
        make_live_vote(*pair, outcome, source=make_voter(kind="network"))
    play(
        *pair,
        40,
        live=True,
        voters=[make_voter() for _ in range(40)],
        source=make_voter(kind="network"),
    )
    recompute_ratings()
    row = ratings()[pair[0].submission_id]
    assert row.elo_rating < 1025
    return pytest.approx((row.elo_rating, row.elo_lower))


@pytest.mark.parametrize("file_format", EXPORT_FORMATS)
def test_an_export_is_rated_by_source_as_the_board_is(pair, flooded, export, file_format):
    row = rate(read_battles([export(file_format)]))[pair[0].submission_id]
    assert (row.elo_rating, row.elo_lower) == flooded


def test_another_arena_rates_an_export_by_source_and_passes_the_sources_on(pair, flooded, export):
    path = export()
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    foreign = [
        row | {"vote_key": f"x{n}", "model_a": "x", "model_b": "y"} for n, row in enumerate(rows)
    ]
    path.write_text("\n".join(map(json.dumps, foreign)))
    import_files([str(path)])
    recompute_ratings()
    imported, live = (ratings()[name] for name in ("x", pair[0].submission_id))
    assert (imported.elo_rating, imported.elo_lower) == pytest.approx(
        (live.elo_rating, live.elo_lower)
    )
    networks = [json.loads(line)["voter_network"] for line in export().read_text().splitlines()]
    assert networks[:50] == networks[50:]


@pytest.mark.parametrize("file_format", EXPORT_FORMATS)
def test_importing_an_export_adds_nothing(arena, export, file_format):
    voters = Voter.objects.count()
    record = import_files([str(export(file_format))])
    assert (record.num_added, record.num_known, Voter.objects.count()) == (0, 61, voters)


@pytest.mark.parametrize("file_format", EXPORT_FORMATS)
def test_rating_an_export_gives_the_sites_ratings(arena, export, file_format):
    recompute_ratings()
    table = rate(read_battles([export(file_format)]))
    models = Submission.objects.in_bulk()
    for key, standing in standings_of(models.values()).items():
        row = table[models[key].submission_id]
        assert (row.elo_rating, row.elo_lower, row.num_battles) == pytest.approx(
            (standing["elo_rating"], standing["elo_lower"], standing["num_battles"])
        )


def test_an_import_that_ends_during_an_export_is_left_out_whole(arena, tmp_path, export):
    votes = exporting.export_votes("jsonl", text=False, actor=None)
    next(votes)
    import_files([write_csv(tmp_path / "late.csv", [("x", "y", "tie")])])
    assert len(list(votes)) == 60


def test_a_products_user_gets_one_pseudonym(pair, export):
    voter = make_voter("ann@example.com", kind="product", scope=1)
    for who in (voter, voter, None):
        make_live_vote(*pair, voter=who)
    text = export().read_text()
    first, second, other = (json.loads(line)["voter"] for line in text.splitlines())
    assert first == second != other
    assert "example.com" not in text


def test_text_is_left_out_unless_asked_for(pair, export):
    make_live_vote(*pair)
    assert "Hello." not in export().read_text()
    row = json.loads(export(text=True).read_text())
    assert [message["content"] for message in row["conversation_a"]] == ["Hi", "Hello."]


def test_a_live_vote_is_exported_with_the_hash_of_its_prompt(pair, export):
    make_live_vote(*pair)
    Battle.objects.update(prompt_digest="ab" * 16)
    assert json.loads(export().read_text())["prompt"] == "ab" * 16


def test_a_pick_is_exported_with_the_history_that_both_sides_saw(pair, export):
    conversation = Conversation.objects.create(voter=make_voter(), mode="pick")
    for turn in [("One", "a1", "b1"), ("Two", "a2", "b2")]:
        make_vote(*pair, "b", battle=make_battle(*pair, conversation=conversation, turns=[turn]))
    row = json.loads(export(text=True).read_text().splitlines()[1])
    assert [message["content"] for message in row["conversation_a"]] == ["One", "b1", "Two", "a2"]


def test_formulas_stay_inert_in_csv(db, tmp_path, export):
    import_files([write_csv(tmp_path / "in.csv", [("=1+1", "y", "tie", "@ann", "+sums")])])
    with export("csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["model_a"], row["voter"], row["category"]) == ("'=1+1", "'@ann", "'+sums")


def test_a_faulty_export_comes_back_as_the_form_with_what_was_typed(client, operator):
    client.force_login(operator)
    response = client.get("/operate/export/", {"model": "nobody", "tag": "typed"})
    assert response.status_code == 400
    assert all(text in response.text for text in ("No model has this id.", 'value="typed"'))
