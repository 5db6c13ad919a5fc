import json
import re

import pytest
from click.testing import CliRunner

from arena.cli.votes.rate import rate
from arena.studies.models import Study
from arena.studies.results.decisions import Results
from arena.studies.results.report import Report
from tests.arena.studies.factories import Made, outputs, table

HOSTILE = '<script>alert("x")</script><img src="https://elsewhere.example/x">'


def report():
    return Report(Results(Study.objects.get()))


def test_a_clear_lead_is_a_verdict(mine):
    study = Made(mine, 20)
    assert study.compare().json()["verdict"] == "undecided"
    for voter in "xyz":
        study.vote(voter, most=12)
    found = study.compare().json()
    assert (found["verdict"], found["votes_left"], found["upper"] < 0) == ("b", 0, True)
    assert study.compare("new", "old").json()["verdict"] == "a"


def test_a_study_that_is_too_small_asks_for_more_prompts(mine):
    study = Made(mine, 10, votes_per_pair=1)
    study.vote("ann", most=6)
    study.vote("bob", likes="poor")
    found = study.compare().json()
    assert (found["verdict"], found["final"]) == ("undecided", True)
    assert found["prompts_needed"] > 100


def with_copies(copies, size):
    rows = [(f"Question {n}?", f"{'poor' if n < copies else 'good'} {n}") for n in range(size)]
    return [outputs("old", "poor", size), table("new", rows)]


def test_identical_replies_tie_without_a_vote(mine):
    study = Made(mine, outputs=with_copies(1, 4))
    assert (len(study.vote()), study.record("new")) == (3, (3, 1, 0))


def test_identical_files_are_equivalent_at_once(mine):
    study = Made(mine, outputs=with_copies(200, 200))
    assert (study.next(), study.compare().json()["verdict"]) == (None, "equivalent")


def test_ties_prove_nothing_about_the_pairs_that_nobody_has_seen(mine):
    study = Made(mine, outputs=with_copies(300, 600))
    study.vote(most=2)
    assert (study.record("new"), study.compare().json()["verdict"]) == ((2, 2, 0), "undecided")


def test_an_empty_output_is_shown_and_loses(mine):
    study = Made(mine, outputs=[outputs("old", "poor", 1), table("new", [("Question 0?", "")])])
    [failure] = study.get()["progress"]["failures"]
    assert (failure["model"], failure["count"], study.record("new")) == ("new", 1, (0, 0, 1))


def test_agreement_is_the_share_of_voters_with_the_same_verdict(study):
    assert study.get()["agreement"] is None
    for voter, likes in [("x", "good"), ("y", "good"), ("z", "poor")]:
        study.vote(voter, likes)
    assert study.get()["agreement"] == pytest.approx(1 / 3)


def test_a_taste_for_one_side_is_shown(mine):
    study = Made(mine, 10)
    while task := study.next():
        study.post("votes", task=task["id"], winner="a")
    assert (report().trust_checks[1].people.share, report().trust_checks[1].people.count) == (1, 10)


def test_a_taste_for_length_is_shown(mine):
    Made(mine, outputs=[outputs("old", "no"), outputs("new", "good and long")]).vote()
    assert report().trust_checks[2].people.share == 1


def test_categories_are_rated_apart(mine):
    kinds = [(f"Question {n}?", "code" if n < 2 else "chat") for n in range(4)]
    rows = [(prompt, "good" if kind == "code" else "awful") for prompt, kind in kinds]
    files = [outputs("old", "good enough"), table("new", rows)]
    study = Made(mine, prompts=table("p", kinds, ("prompt", "category")), outputs=files)
    while task := study.next():
        texts = [task[side]["text"] for side in "ab"]
        is_a = texts[0] == "good" or texts[1] == "awful"
        study.post("votes", task=task["id"], winner="a" if is_a else "b")
    wins = {name: {r.model: r.num_wins for r in rows} for name, rows in report().categories}
    assert wins == {"code": {"new": 2, "old": 0}, "chat": {"new": 0, "old": 2}}
    assert (
        study.compare(category="code").json()["gap"]
        < 0
        < study.compare(category="chat").json()["gap"]
    )


def test_the_worst_losses_come_with_their_comments_and_wins_with_reasons(study):
    [task] = study.vote(most=1, comment="Wrong date.", reasons=["Clearer"])
    [(model, [loss])] = report().losses
    assert (model, loss.turns, loss.rival.candidate.name) == ("old", [task["prompt"]], "new")
    assert [each.task.comment for each in loss.comments] == ["Wrong date."]
    assert report().standings[0].reasons == [("Clearer", 1)]


def test_the_report_file_loads_nothing_and_keeps_text_as_text(mine):
    header = ("prompt", "output", "model", "category")
    rows = [(HOSTILE, f"{word} {HOSTILE}", word + HOSTILE, HOSTILE) for word in ("good", "poor")]
    study = Made(mine, outputs=[table("all", rows, header)], name=HOSTILE, question=HOSTILE)
    study.vote(HOSTILE, comment=HOSTILE)
    page = mine.get(f"{study.route}report/").text
    assert page.count("&lt;script&gt;") > 8
    assert not re.search(r"<(script|img|link|iframe)|url\(|/vote/", page)


def test_rate_reads_the_votes_and_gives_the_same_rows(mine, tmp_path):
    study = Made(mine, outputs=with_copies(2, 8))
    for voter, likes in [("x", "good"), ("=y", "good"), ("z", "poor")]:
        study.vote(voter, likes)
    (path := tmp_path / "votes.csv").write_bytes(mine.get(f"{study.route}votes/").content)
    rows = json.loads(CliRunner().invoke(rate, [str(path), "--json"]).stdout)["results"]
    for read, shown in zip(rows, study.get()["results"], strict=True):
        assert read.pop("model") == shown.pop("model")
        assert read == pytest.approx(shown, abs=0.01)


@pytest.mark.parametrize(
    "query",
    [{"b": "nobody"}, {"b": "old"}, {"margin": "nan"}, {"colour": "red"}, {"size": "unknown"}],
)
def test_a_faulty_comparison_names_its_field(study, query):
    response = study.compare(**query)
    assert (response.status_code, response.json().keys()) == (400, query.keys())


def test_a_comparison_in_a_study_is_private(study, api, rival):
    query = {"a": "old", "b": "new", "study": study.id}
    statuses = [api(user).get("/api/v1/compare/", query).status_code for user in (None, rival)]
    assert statuses == [401, 404]


def test_more_votes_on_the_same_few_pairs_show_no_taste_for_length(mine):
    study = Made(mine, 2, outputs=[outputs("old", "no", 2), outputs("new", "good and long", 2)])
    for voter in "wxyz":
        study.vote(voter)
    found = report().trust_checks[2].people
    assert (found.share, found.count, found.is_lopsided) == (1, 2, False)


def test_the_report_does_not_say_to_stop_while_a_model_has_no_verdict(mine):
    thin = table("thin", [("Question 0?", "good too")])
    files = [outputs("old", "good", 200), outputs("new", "good", 200), thin]
    page = mine.get(f"{Made(mine, outputs=files, partial=True).route}report/").text
    assert "are equivalent" in page
    assert "against thin is still open" in page
    assert "You can stop" not in page


def test_a_closed_study_does_not_say_to_keep_voting(mine):
    study = Made(mine, 200)
    for voter in "wxyz":
        study.vote(voter, most=2)
    study.vote("v", likes="poor", most=1)
    assert "Keep voting" in mine.get(f"{study.route}report/").text
    mine.patch(study.route, {"closed": True})
    assert "Reopen voting to settle it" in mine.get(f"{study.route}report/").text


def test_a_large_lead_on_few_votes_is_not_called_close(study):
    study.vote(most=3)
    page = study.client.get(f"{study.route}report/").text
    assert all(text in page for text in ("Too early to call", "to rule out chance"))
