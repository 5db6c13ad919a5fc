import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena.battles.models import Conversation, Side, Turn, Vote
from arena.battles.voters import Visitor
from arena.battles.voting.forfeits import store_forfeit
from arena.leaderboard.exports.exporting import export_votes
from arena.leaderboard.imports.importing import import_files
from arena.leaderboard.slices.forms import read_slice
from arena.leaderboard.slices.labelling import label_languages
from arena.leaderboard.slices.languages import detect_language
from ratings.formats import read_votes, write_votes
from ratings.formats.labels import split_tags
from tests.arena.battles.factories import make_battle, make_vote
from tests.arena.leaderboard.factories import make_external, ratings, run_jobs
from tests.arena.leaderboard.imports.files import write_csv

GERMAN = "Schreib mir bitte ein kurzes Gedicht über den Herbst."


@pytest.mark.parametrize(
    ("prompt", "code"),
    [
        ("How do I boil an egg?", "en"),
        (GERMAN, "de"),
        ("写一首关于秋天的诗", "zh"),
        ("Pourquoi ça ne marche pas ?\n```\nprint('the quick brown fox is over there')\n```", "fr"),
        ("ok", ""),
        ("1234 + 55", ""),
    ],
)
def test_a_prompts_language_is_told_or_left_blank(prompt, code):
    assert detect_language(prompt) == code


@pytest.fixture
def battle(db):
    return make_battle(*make_external("a", "b"), turns=[(GERMAN, "Ja.", "Nein.")])


def test_a_rated_vote_joins_its_languages_board(battle):
    make_vote(battle.submission_a, battle.submission_b, battle=battle)
    run_jobs()
    assert ratings(language="de") == {}
    label_languages()
    run_jobs()
    assert ratings(language="de")["a"].num_battles == 1


def test_a_forfeit_counts_in_its_prompts_language_and_tags(battle):
    Conversation.objects.update(tags="poems")
    store_forfeit(battle, Visitor(""), winner=Side.A, prompt_digest="x")
    label_languages()
    assert Vote.objects.values_list("language", "tags").get() == ("de", "poems")


def test_an_erased_prompt_is_looked_at_once(battle):
    make_vote(battle.submission_a, battle.submission_b, battle=battle)
    Turn.objects.filter(battle=battle).get().replies.all().delete()
    Turn.objects.all().delete()
    label_languages()
    assert Vote.objects.get().language == ""


@pytest.mark.parametrize("cell", ["Code, pro", '["pro", "Code"]', "['Code', 'pro']"])
def test_an_imported_files_language_and_tags_count(db, tmp_path, cell):
    rows = [("a", "b", "model_a", "English", cell), ("a", "b", "model_b", "unknown", "")]
    write_csv(tmp_path / "v.csv", rows, ["model_a", "model_b", "winner", "language", "tags"])
    import_files([str(tmp_path / "v.csv")])
    run_jobs()
    assert ratings(language="en", tag="code")["a"].num_battles == 1
    assert set(Vote.objects.values_list("language", "tags")) == {("en", "code,pro"), ("", "")}


@pytest.mark.parametrize(
    ("tags", "kept"),
    [(list("abcdefghijkl"), 10), (["x" * 65, "ok", 7, None], 1), ({"a": 1}, 0), (3, 0)],
)
def test_odd_tags_cost_a_file_no_vote(tmp_path, tags, kept):
    row = {"model_a": "a", "model_b": "b", "winner": "tie", "tags": tags, "language": ["en"]}
    (tmp_path / "v.jsonl").write_text(json.dumps(row))
    [vote] = read_votes(tmp_path / "v.jsonl")
    assert len(vote.tags) == kept


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "parquet"])
def test_a_filtered_export_reads_back_with_its_labels(db, tmp_path, file_format):
    a, b = make_external("a", "b")
    make_vote(a, b, tags="=sum,[x]", language="de", topic="math")
    make_vote(a, b, tags="other")
    votes = export_votes(file_format, text=False, actor=None, among=read_slice({"tag": "=SUM"}))
    with (path := tmp_path / f"v.{file_format}").open("wb") as stream:
        write_votes(votes, stream, file_format)
    [vote] = read_votes(path)
    assert (vote.tags, vote.language, vote.topic) == (("=sum", "[x]"), "de", "math")


@settings(derandomize=True)
@given(st.lists(st.text(max_size=20), max_size=5))
def test_stored_tags_read_as_themselves(tags):
    assert split_tags(",".join(split_tags(tags))) == split_tags(tags)
