from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from arena.battles.models import Vote
from arena.studies.models import Task
from arena.submissions.models import Submission
from tests.arena.studies.factories import Made, outputs, table


def three(size=4):
    return [outputs(name, name, size) for name in ("good", "fair", "poor")]


def test_a_voter_gets_each_pair_once(mine):
    tasks = Made(mine, outputs=three()).vote()
    assert len({frozenset((t["a"]["text"], t["b"]["text"])) for t in tasks}) == len(tasks) == 12


def test_sides_are_drawn_at_random(mine):
    assert 8 <= sum("good" in task["a"]["text"] for task in Made(mine, 30).vote()) <= 22


def test_tasks_spread_over_the_prompts(mine):
    study = Made(mine, 20)
    tasks = [task for voter in "wxyz" for task in study.vote(voter, most=5)]
    assert len({task["prompt"] for task in tasks}) >= 16


def test_tasks_go_to_the_matchup_that_is_open(mine):
    study = Made(
        mine, outputs=[outputs(f"m{n}", t, 60) for n, t in enumerate(["ok", "ok!", "poor"])]
    )
    counts = Counter()
    for number in range(75):
        task = study.next(f"voter {number % 5}")
        loser = next((side for side in "ab" if "poor" in task[side]["text"]), None)
        winner = {"a": "b", "b": "a", None: "ab"[number % 2]}[loser]
        study.post("votes", task=task["id"], winner=winner)
        counts[loser is None] += number >= 25
    assert counts[True] > counts[False]


def test_a_task_stays_until_it_is_answered(study):
    assert study.next() == study.next()


def test_skips_have_no_limit_and_are_no_votes(mine):
    study = Made(mine, 12)
    while task := study.next():
        study.post("votes", task=task["id"], winner="skip")
    assert (Task.objects.count(), study.get()["progress"]["votes"]) == (12, 0)


def test_a_pair_gets_no_more_votes_than_wanted(mine):
    study = Made(mine, votes_per_pair=2)
    assert [len(study.vote(voter)) for voter in "xyz"] == [4, 4, 0]


def test_an_abandoned_pair_goes_to_someone_else(mine):
    study = Made(mine, 1, votes_per_pair=1)
    assert (bool(study.next("ann")), study.next("bob")) == (True, None)
    Task.objects.update(created_at=timezone.now() - timedelta(hours=1))
    assert study.next("bob")


def test_a_repeated_vote_counts_once_and_another_is_refused(study):
    task = study.next()["id"]
    statuses = [study.post("votes", task=task, winner=winner).status_code for winner in "aab"]
    assert (statuses, study.get()["progress"]["votes"]) == ([201, 201, 409], 1)


@pytest.mark.parametrize("body", [{"winner": "c"}, {"reasons": ["?"]}, {"comment": "x" * 2001}])
def test_a_faulty_vote_names_its_field(study, body):
    response = study.post("votes", **{"task": study.next()["id"], "winner": "a"} | body)
    assert (response.status_code, response.json().keys()) == (400, body.keys())


def test_a_task_of_another_study_is_not_found(study, mine):
    assert Made(mine).post("votes", task=study.next()["id"], winner="a").status_code == 404


def test_a_closed_study_takes_no_vote(study):
    task = study.next()
    study.client.patch(study.route, {"closed": True})
    assert study.post("votes", task=task["id"], winner="a").status_code == 409
    assert study.compare().json()["final"]


def test_votes_never_reach_the_board(study):
    study.vote()
    assert not Vote.objects.exists()
    assert not Submission.objects.exists()


def test_a_model_that_names_itself_is_masked(mine):
    files = [outputs("claude-2", "I am Claude, and say", 1), outputs("new", "I am new here", 1)]
    texts = sorted(side["text"] for side in map(Made(mine, outputs=files).next().get, "ab"))
    assert texts == ["I am [name hidden], and say 0", "I am new here 0"]


def test_a_withdrawn_link_stops_and_its_votes_stay_unless_discarded(study, client):
    invitation = study.post("invitations", name="ann").json()
    study.vote(most=1)
    assert client.get(invitation["link"]).status_code == 200
    study.post(f"invitations/{invitation['id']}/withdraw")
    assert client.get(invitation["link"]).status_code == 404
    assert study.post("next", voter="ann").status_code == 403
    assert study.get()["progress"]["votes"] == 1
    study.post(f"invitations/{invitation['id']}/withdraw", discard_votes=True)
    assert study.get()["progress"]["votes"] == 0


def test_a_taken_name_does_not_open_anothers_link(study, client):
    study.post("invitations", name="ann")
    assert client.post(study.get()["link"], {"name": "ann"}).status_code == 400


def test_a_replaced_link_stops_but_those_who_joined_go_on(study, client):
    shared = study.get()["link"]
    own = client.post(shared, {"name": "ann"})["Location"]
    study.post("renew-link")
    assert (client.get(shared).status_code, client.get(own).status_code) == (404, 200)


def test_a_link_cannot_vote_on_anothers_task(study, client):
    link = study.post("invitations", name="bob").json()["link"]
    assert client.post(link, {"task": study.next("ann")["id"], "winner": "a"}).status_code == 404


def test_a_large_study_takes_no_more_queries_for_a_task(mine):
    def queries(study):
        study.vote(most=2)
        with CaptureQueriesContext(connection) as captured:
            assert study.next()
        return len(captured)

    prompts = table("prompts", [(n, f"Question {n}?") for n in range(10_000)], ("id", "prompt"))
    files = [table(f"m{m}", [(n, m) for n in range(10_000)], ("id", "output")) for m in range(10)]
    assert queries(Made(mine, prompts=prompts, outputs=files)) == queries(Made(mine))


@pytest.mark.parametrize("name", ["qwen", "old"])
def test_a_files_short_name_does_not_spare_its_model_the_mask(mine, name):
    files = [outputs(name, "I am Qwen, and say", 1), outputs("new", "Hello", 1)]
    assert "Qwen" not in str(Made(mine, outputs=files).next())


@pytest.mark.parametrize("winner", "ab")
def test_a_stale_tab_is_told_and_gets_the_next_pair_and_its_comment_back(study, client, winner):
    link, task = study.post("invitations", name="ann").json()["link"], study.next()["id"]
    client.post(link, {"task": task, "winner": "a"})
    page = client.post(link, {"task": task, "winner": winner, "comment": "Late."}, follow=True).text
    assert all(text in page for text in ("was not saved", "comment was: Late.", "1 of 4 done"))
    assert Task.objects.values_list("winner", "comment").get(pk=task) == ("a", "")


def test_the_longest_comment_that_the_box_takes_is_saved(study, client):
    link, task = study.post("invitations", name="ann").json()["link"], study.next()["id"]
    client.post(link, {"task": task, "winner": "a", "comment": "x\r\n" * 999 + "xx"})
    assert len(Task.objects.get(pk=task).comment) == 2000
