"""Two web processes and two workers, each started alone, on one PostgreSQL and one Redis."""

import json
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests

from tests.services.stack import Stack
from tests.site import RINGSIDE, Site
from tests.support import wait_for

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def webs(tmp_path_factory, models):
    """They have separate homes, as on separate machines."""
    folder = tmp_path_factory.mktemp("processes")
    with ExitStack() as running:
        settings = running.enter_context(Stack(folder)).settings
        settings |= {"SECRET_KEY": "shared", "VOTER_RATE": "3/hour", "LOG_FORMAT": "json"}
        one, other = (Site(folder / name, command=["web"], **settings) for name in ("one", "other"))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda site: site.run("migrate"), [one, other]))
        log = running.enter_context((folder / "jobs.log").open("w"))
        for site, role in [(one, "worker"), (other, "worker"), (one, "scheduler")]:
            process = subprocess.Popen([*RINGSIDE, role], env=site.environment, stderr=log)
            running.enter_context(process)
            running.callback(process.kill)
        running.enter_context(one)
        running.enter_context(other)
        one.wait_until_deployed(*(one.submit_endpoint(name, models.base_url) for name in "ab"))
        yield one, other


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call[0].request("POST", *call[1:]), calls))


def start_battle(web, voter):
    return f"battles/{web.api('POST', 'battles/', {'voter': voter})['id']}"


def test_a_rate_limit_holds_across_processes(webs):
    answers = [web.request("POST", "battles/", {"voter": "hasty"}) for web in webs * 2]
    assert [answer.status_code for answer in answers] == [201, 201, 201, 429]


def test_racing_votes_leave_one_which_every_process_shows(webs):
    one, other = webs
    battle = start_battle(one, "torn")
    other.api("POST", f"{battle}/messages/", {"text": "Which?"})
    calls = [(web, f"{battle}/vote/", {"winner": side}) for web in webs for side in "abab"]
    answers = at_once(calls)
    assert Counter(answer.status_code for answer in answers) == {200: 4, 409: 4}
    assert len({answer.json()["id"] for answer in answers if answer.ok}) == 1
    for web in webs:
        wait_for(
            lambda web=web: sum(row["num_wins"] for row in web.everything("leaderboard/")) == 1,
            "the vote to show",
        )


def test_fifty_submissions_at_once_all_deploy_and_racing_calls_end_legally(webs, models):
    endpoint = {"base_url": models.base_url, "model": "crowd"}
    recipe = {"submission_type": "endpoint", "model_repo": "crowd", "endpoint": endpoint}
    answers = at_once([(web, "submissions/", recipe) for web in webs * 25])
    names = {answer.json()["submission_id"] for answer in answers}
    assert names == {f"crowd_v{number}" for number in range(1, 51)}
    webs[0].wait_until_deployed(*names)

    actions = ["deactivate", "activate", "protect", "unprotect", "teardown"] * 2
    route = "submissions/crowd_v1"
    answers = at_once([(web, f"{route}/{action}/") for action in actions for web in webs])
    assert {answer.status_code for answer in answers} <= {200, 409}
    wait_for(lambda: webs[0].status("crowd_v1") != "pending", "its pipeline to end")
    events = webs[0].everything(f"{route}/events/")
    statuses = [event["status"] for event in events]
    assert [event["previous_status"] for event in events[1:]] == statuses[:-1]
    assert "torndown" not in statuses[:-1]


def test_logs_are_json_and_name_their_submission(webs):
    lines = (webs[0].home.parent.parent / "jobs.log").read_text().splitlines()
    about_a = [line for line in map(json.loads, lines) if line.get("submission_id") == "a_v1"]
    assert {"timestamp", "level", "logger", "message"} <= about_a[-1].keys()
    assert about_a[-1]["message"] == "a_v1 is deployed."


def test_probes_answer_under_any_host_name_and_pages_do_not(webs):
    def status(path):
        headers = {"Host": "10.1.2.3:8000", "Authorization": f"Bearer {webs[0].token}"}
        return requests.get(webs[0].url + path, headers=headers, timeout=60).status_code

    assert [*map(status, ["/healthz", "/readyz", "/metrics", "/"])] == [200, 200, 200, 400]


def test_a_process_that_is_told_to_stop_finishes_its_requests(webs, models):
    one, _ = webs
    for name in ("a", "b", "crowd"):
        models.script(name, text="one two three four", tokens_per_second=2)
    battle = start_battle(one, "patient")
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(one.api, "POST", f"{battle}/messages/", {"text": "Count."})
        wait_for(lambda: models.active, "the models to be asked")
        one.stop(signal.SIGTERM)
    one.start()
    assert turn.result()["a"]["text"] == "one two three four"
