"""Records what this release stores and answers: `python -m tests.compatibility.record`.

Run it once for each release. It gives a real arena some of everything to store.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import requests

from tests.arena.leaderboard.imports.files import honest_rows, write_csv
from tests.compatibility.releases import RELEASES, SECRET_KEY, answers_of
from tests.scripted_server import ScriptedServer
from tests.site import Site
from tests.support import CHAT_MODEL, wait_for

WEBHOOK_SECRET = "whsec_" + "A" * 32


def submit_one_of_each(site, models):
    endpoint = {"base_url": models.base_url, "model": "kestrel", "api_key": "kestrel-key"}
    webhook = {"url": models.function_url("hook"), "secret": WEBHOOK_SECRET}
    names = [
        site.submit(
            submission_type="endpoint", model_repo="kestrel", endpoint=endpoint, webhook=webhook
        ),
        site.submit_endpoint("marlin", models.base_url, formatter="vicuna", model_name="Märlin 魚"),
        site.submit(submission_type="function", model_repo="wren", function=webhook),
        site.submit(model_repo=CHAT_MODEL, generation_params={"max_output_tokens": 4}),
    ]
    site.wait_until_deployed(*names)
    members = [{"submission_id": name, "weight": 1} for name in names[:2]]
    site.wait_until_deployed(
        site.submit(submission_type="blend", model_repo="mix", members=members)
    )
    return names


def battle(site, number):
    character = site.everything("characters/")[0]["slug"] if number % 2 else None
    opening = {"voter": f"user-{number % 3}", "character": character}
    route = f"battles/{site.api('POST', 'battles/', opening)['id']}"
    turn = site.api("POST", f"{route}/messages/", {"text": f"Question {number} – שלום?"})["turn"]
    site.api("POST", f"{route}/reports/", {"turn": turn, "side": "a", "reason": "Too short."})
    winner = ["a", "b", "tie", "both_bad"][number % 4]
    return site.api("POST", f"{route}/vote/", {"winner": winner, "comment": "Clear."})["id"]


def serve_a_product(site):
    key = site.api("POST", "keys/", {"name": "Shop", "budget_usd": 5})["key"]

    def post(route, body):
        headers = {"Authorization": f"Bearer {key}"}
        answer = requests.post(f"{site.url}/{route}", json=body, headers=headers, timeout=60)
        answer.raise_for_status()
        return answer.json()

    asking = {"messages": [{"role": "user", "content": "Name a river."}], "user": "user-1"}
    single = post("v1/chat/completions", asking | {"model": "champion", "store": True})
    post(f"api/v1/completions/{single['id']}/feedback/", {"rating": 1, "comment": "Short."})
    duel = post("v1/chat/completions", asking | {"model": "duel", "metadata": {"tags": "maps"}})
    post(f"api/v1/completions/{duel['id']}/vote/", {"winner": "a"})


def hold_a_study(site):
    files = [
        write_csv(site.home.parent / f"{name}.csv", [["Name a fish.", reply]], ["prompt", "output"])
        for name, reply in (("before", "A pike."), ("after", "A perch."))
    ]
    site.run("study", "--outputs", *files, TOKEN=site.token)
    wait_for(lambda: site.api("GET", "studies/1/")["state"] != "preparing", "the study")
    task = site.api("POST", "studies/1/next/", {"voter": "user-1"})["id"]
    site.api("POST", "studies/1/votes/", {"task": task, "winner": "b", "comment": "Tastier."})


def use(site, models):
    names = submit_one_of_each(site, models)
    provider = {"name": "work", "base_url": models.base_url, "api_key": "provider-key"}
    site.api("POST", "providers/", provider)
    serve_a_product(site)
    hold_a_study(site)
    votes = [battle(site, number) for number in range(12)]
    site.api("POST", f"votes/{votes[0]}/void/", {"reason": "A test vote."})
    site.api("PATCH", "policy/", {"keep_best": 4})
    site.api("POST", "invitations/", {"note": "For a new developer"})
    site.run("import", write_csv(site.home.parent / "votes.csv", honest_rows(40)))
    models.script("judge", text="1")
    judge = {"base_url": models.base_url, "model": "judge", "api_key": "judge-key"}
    site.api("PATCH", "evaluations/settings/", {"judge_endpoint": judge, "baseline": names[1]})
    run = {"kind": "win_rate", "submission": names[3], "sample_size": 3}
    route = f"evaluations/{site.api('POST', 'evaluations/', run)['id']}/"
    wait_for(lambda: site.api("GET", route)["finished_at"], "the evaluation")
    site.api("POST", f"submissions/{names[3]}/deactivate/", {"reason": "To free its memory."})
    wait_for(lambda: not site.everything("deployments/"), "its server to stop")
    wait_for(lambda: not site.api("GET", "status/")["votes_awaiting_rating"], "the ratings")


def main():
    folder = RELEASES / version("ringside-arena")
    if folder.exists():
        sys.exit(f"{folder} is a record of a release, and must not change.")
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer() as models:
        with Site(scratch, SECRET_KEY=SECRET_KEY) as site:
            use(site, models)
        folder.mkdir(parents=True)
        site.command = ["web"]
        with site:
            record = {"token": site.token, "answers": answers_of(site)}
            schema = requests.get(f"{site.url}/api/v1/schema/?format=json", timeout=60).json()
        (folder / "answers.json").write_text(json.dumps(record, indent=1) + "\n")
        (folder / "openapi.json").write_text(json.dumps(schema, indent=1) + "\n")
        site.run("backup", folder / "backup.zip")
        with closing(sqlite3.connect(site.home / "ringside.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy"])
        stored = Path(scratch, "copy").read_bytes()
        (folder / "ringside.sqlite3.gz").write_bytes(gzip.compress(stored, mtime=0))


if __name__ == "__main__":
    main()
