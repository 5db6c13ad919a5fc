import pytest

from arena.evaluations.configuration import update_setup
from arena.evaluations.models import Run
from tests.arena.evaluations.factories import prefers_good
from tests.arena.studies.factories import Made, outputs, table, work
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def live(developer, server):
    server.script("live", text="good")
    return make_submission("live", owner=developer, url=server.base_url).submission_id


@pytest.fixture
def against_old(mine, live):
    return Made(mine, outputs=[outputs("old", "poor")], submissions=[live])


@pytest.fixture
def judged(api, operator, server):
    def make(respond, **fields):
        server.script("judge", respond=respond)
        endpoint = {"base_url": server.base_url, "model": "judge"}
        update_setup({"judge_endpoint": endpoint}, actor=None)
        study = Made(api(operator), judge="arena", **fields)
        work()
        return study

    return make


def test_voting_waits_until_the_replies_are_written(against_old, live):
    assert against_old.post("next", voter="ann").status_code == 409
    assert against_old.compare("old", live).json()["verdict"] == "undecided"
    work()
    assert (len(against_old.vote()), against_old.record(live)) == (4, (4, 0, 0))


def test_both_pages_say_that_the_replies_are_under_way(against_old, client, developer):
    link = against_old.post("invitations", name="ann").json()["link"]
    assert "still writing" in client.get(link).text
    client.force_login(developer)
    assert "has done 0 of 4 prompts" in client.get(against_old.page).text
    assert "No verdict yet" in client.get(f"{against_old.page}compare/").text


def test_live_models_answer_every_turn(mine, live, developer, server):
    server.script("other", text="poor")
    other = make_submission("other", owner=developer, url=server.base_url).submission_id
    prompts = table("prompts", [('["One?", "Two?"]',)], ("turns",))
    study = Made(mine, prompts=prompts, outputs=[], submissions=[live, other])
    work()
    assert sorted(study.next()[side]["turns"] for side in "ab") == [["good"] * 2, ["poor"] * 2]


def test_a_failed_reply_is_counted_and_shown(against_old, live, server):
    server.script(
        "live", respond=lambda body: "" if "2" in body["messages"][-1]["content"] else "good"
    )
    work()
    against_old.vote()
    assert against_old.get()["progress"]["replies_failed"] == 1
    assert against_old.record(live) == (3, 0, 1)


def test_an_outage_decides_nothing_and_can_be_made_good(against_old, server):
    server.script("live", status=500)
    work()
    made = against_old.get()
    assert (made["state"], made["progress"]["replies_failed"], made["results"]) == (
        "preparing",
        4,
        [],
    )
    server.script("live", text="good")
    against_old.post("resume")
    work()
    assert (against_old.get()["state"], against_old.get()["progress"]["pairs"]) == ("open", 4)


def test_a_studys_run_is_no_public_evaluation(against_old, client):
    assert client.get(f"/evaluations/{Run.objects.get().pk}/").status_code == 404


def test_a_judge_alone_decides_and_the_study_says_so(judged):
    study = judged(prefers_good, size=30)
    found = study.compare().json()
    assert (found["verdict"], found["judge_only"], study.get()["judge_only"]) == ("b", True, True)
    assert "the judge's opinion alone" in study.client.get(f"{study.route}report/").text


def test_the_judge_stands_apart_from_the_people(judged):
    study = judged(prefers_good)
    study.vote(likes="poor")
    made = study.get()
    assert (study.record("new"), made["judge_only"]) == ((0, 0, 4), False)
    assert (made["judge"]["results"][0]["model"], made["judge"]["agreement"]) == ("new", 0)


def test_the_judge_does_not_decide_for_voters_who_have_yet_to_vote(judged):
    study = judged(prefers_good, size=30)
    study.post("invitations", name="ann")
    assert study.compare().json()["verdict"] == "undecided"


def test_the_judge_reads_the_rubric_in_both_orders(judged):
    asked = []
    study = judged(
        lambda body: asked.append(body["messages"][-1]["content"]) or "first", rubric="Rhyme."
    )
    assert (len(asked), all('"Rhyme."' in question for question in asked)) == (8, True)
    assert (study.record("new"), study.get()["judge"]["order_agreement"]) == ((0, 4, 0), 0)


def test_a_judge_that_gives_no_verdict_is_shown_as_stopped(judged):
    made = judged(lambda body: "Hard to say.").get()
    assert (made["progress"]["is_stopped"], made["results"]) == (True, [])


def test_a_judge_that_stops_ends_the_wait_only_if_no_people_vote(judged):
    study = judged(lambda body: "Hard to say.")
    assert study.compare().json()["final"]
    study.vote(most=1)
    assert not study.compare().json()["final"]
