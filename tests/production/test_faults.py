"""Faults under load. Each comes once, or RINGSIDE_TEST_FAULT_ROUNDS times in shuffled orders."""

import os
import random
import shutil
import subprocess
import time
from contextlib import suppress

import pytest
import requests

from tests.production.crowd import Crowd
from tests.scripted_server import ScriptedServer
from tests.services.stack import SIZES, site_of_size
from tests.site import Site
from tests.support import CHAT_MODEL, SCORING_MODEL, wait_for

ROUNDS = int(os.environ.get("RINGSIDE_TEST_FAULT_ROUNDS", "1"))
ENDPOINTS = ("kestrel", "marlin", "fickle")

pytestmark = [pytest.mark.services, pytest.mark.timeout(900 * ROUNDS)]


@pytest.fixture
def models():
    with ScriptedServer(record=False) as server:
        yield server


def open_arena(site, models):
    site.api("PATCH", "policy/", {"auto_retire": False})
    site.wait_until_deployed(*(site.submit_endpoint(name, models.base_url) for name in ENDPOINTS))


def kill(*role):
    def fault(site, models):
        for process in wait_for(lambda: site.roles(*role), f"the {role[0]} to run"):
            process.kill()

    return fault


def kill_a_model_server(site, models):
    wait_for(site.model_servers, "a model server to run")[0].kill()


def kill_everything(site, models):
    site.kill()
    site.start()


def restart(service):
    def fault(site, models):
        with site.stack.outage(service):
            time.sleep(3)
            assert requests.get(f"{site.url}/healthz", timeout=60).ok
            is_ready = requests.get(f"{site.url}/readyz", timeout=60).ok
            assert is_ready == (service != "postgresql")

    return fault


def lose_s3_in_mid_pipeline(site, models):
    with site.stack.outage("s3"):
        name = site.submit(model_repo=SCORING_MODEL, submission_type="reward")
        wait_for(lambda: "S3" in str(site.api("GET", f"submissions/{name}/logs/")), "S3's absence")
    site.wait_until_deployed(name)
    site.api("POST", f"submissions/{name}/teardown/")


def misbehave(**behaviour):
    def fault(site, models):
        models.script("fickle", **behaviour)
        time.sleep(4)
        models.script("fickle")

    return fault


FAULTS = [
    kill("web"),
    kill("worker", "quick"),
    kill("worker", "slow"),
    kill("scheduler"),
    kill_a_model_server,
    kill_everything,
    misbehave(hang=True),
    misbehave(trickle=True),
    misbehave(raw=[b"data: \xff<html>not JSON\n\n"]),
]
FAULTS_OF_SERVICES = [restart("postgresql"), restart("redis"), lose_s3_in_mid_pipeline]


def check_aftermath(site, crowd):
    assert crowd.crashes == []
    stored = site.everything("votes/")
    votes = {(vote["id"], vote["a"], vote["b"], vote["winner"]) for vote in stored}
    assert len(set(crowd.acknowledged.values()) & votes) == len(crowd.acknowledged)
    # Each battle had a voter of its own.
    cast = [vote for vote in stored if not vote["forfeit"]]
    assert len({vote["voter"] for vote in cast}) == len(cast)

    def rated():
        return sum(row["num_battles"] for row in site.everything("leaderboard/")) / 2

    wait_for(lambda: rated() == sum(vote["counted"] for vote in stored), "every vote to be rated")

    def unsettled():
        rows = site.everything("submissions/")
        return [row for row in rows if row["status"] == "pending" or row["is_tearing_down"]]

    wait_for(lambda: not unsettled(), "every pipeline and teardown to end")


@pytest.mark.long
@pytest.mark.real_model
@pytest.mark.parametrize("size", SIZES)
def test_no_fault_loses_a_vote_strands_a_submission_or_leaves_an_orphan(size, tmp_path, models):
    faults = FAULTS + (FAULTS_OF_SERVICES if size == "production" else [])
    with site_of_size(size, tmp_path, s3=True, REPLY_TIMEOUT=3) as site:
        open_arena(site, models)
        params = {"max_output_tokens": 2}
        site.wait_until_deployed(site.submit(model_repo=CHAT_MODEL, generation_params=params))
        latecomers = []
        with Crowd(site) as crowd:
            for seed in range(ROUNDS):
                for fault in random.Random(seed).sample(faults, len(faults)):
                    latecomers.append(site.submit_endpoint("latecomer", models.base_url))
                    fault(site, models)
                    crowd.wait_for_votes()
        check_aftermath(site, crowd)
        assert {site.status(name) for name in latecomers} == {"deployed"}

        def servers():
            return [each["state"] for each in site.everything("deployments/")]

        wait_for(lambda: servers() == ["ready"], "the model to be back")
        assert len(site.model_servers()) == 1
        site.stop()
        assert site.model_servers() == []


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "home"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Only root on Linux can mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(path):
    with path.open("wb", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(4096))


@pytest.mark.real_model
def test_a_full_disk_refuses_work_and_loses_none(tmp_path, small_disk, models):
    with Site(tmp_path) as site:
        open_arena(site, models)
        with Crowd(site) as crowd:
            crowd.wait_for_votes()
            fill(small_disk / "ballast")

            def is_refusing():
                return site.request("POST", "battles/", {"voter": "late"}).status_code == 503

            wait_for(is_refusing, "the database to fill up")
            assert site.run("doctor", check=False).returncode == 1
            assert requests.get(f"{site.url}/readyz", timeout=60).status_code == 503
            (small_disk / "ballast").unlink()
            crowd.wait_for_votes()
        too_big = site.submit(model_repo=CHAT_MODEL)
        check_aftermath(site, crowd)
        submission = site.api("GET", f"submissions/{too_big}/")
        assert (submission["status"], "disk" in submission["status_reason"]) == ("failed", True)
