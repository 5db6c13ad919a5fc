import json
from collections import Counter

import requests

from tests.scripted_server import ScriptedServer, last_text
from tests.site import Site
from tests.support import wait_for

PROMPTS = [f"Question {number}" for number in range(805)]


def upload(site, route, rows):
    response = requests.post(
        f"{site.url}/api/v1/evaluations/{route}/",
        files={"file": ("many.json", json.dumps(rows))},
        headers={"Authorization": f"Bearer {site.token}"},
    )
    assert response.status_code == 201, response.text
    return response.json()["id"]


def test_805_prompts_killed_halfway_end_with_805_results_and_repeat_nothing_saved(tmp_path):
    answered = []

    def answer(body):
        answered.append(last_text(body))
        if len(answered) == 400:
            server.script("alpha", hang=True)
        return "An answer."

    with ScriptedServer() as server, Site(tmp_path) as site:
        server.script("judge", text="first")
        site.wait_until_deployed(model := site.submit_endpoint("alpha", server.base_url))
        rows = [{"instruction": prompt, "output": "Stored."} for prompt in PROMPTS]
        setup = {
            "judge_endpoint": {"base_url": server.base_url, "model": "judge"},
            "win_rate_prompts": upload(site, "prompt-sets", rows),
            "baseline_outputs": upload(site, "output-sets", rows),
        }
        site.api("PATCH", "evaluations/settings/", setup)
        server.script("alpha", respond=answer)
        run = site.api("POST", "evaluations/", {"kind": "win_rate", "submission": model})
        route = f"evaluations/{run['id']}/"
        wait_for(lambda: site.api("GET", route)["completed"] == 400, "half of the run", 300)

        [worker] = site.roles("worker", "slow")
        worker.kill()
        server.script("alpha", respond=answer)
        wait_for(lambda: site.api("GET", route)["state"] == "done", "the run to resume", 400)

        assert site.api("GET", route)["result"]["n_total"] == 805
        annotations = site.api("GET", f"{route}annotations/")
        assert [each["instruction"] for each in annotations] == PROMPTS
        assert Counter(answered) == Counter(PROMPTS)
        assert sum(each.body["model"] == "judge" for each in server.requests) == 2 * 805
