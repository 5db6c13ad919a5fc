"""schemathesis against a running site, as an operator, with records for it to find."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import call_command

from tests.scripted_server import ScriptedServer
from tests.site import NO_RATE_LIMITS, Site
from tests.support import wait_for

EXAMPLES = os.environ.get("RINGSIDE_TEST_SCHEMA_EXAMPLES", "10")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_headers_conformance,response_schema_conformance"


def test_the_schema_is_valid_and_builds_without_a_warning(db, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")
    assert "/api/v1/leaderboard/" in (tmp_path / "schema.yaml").read_text()


def stock(site, models):
    names = [site.submit_endpoint(name, models.base_url) for name in ("a", "b", "plaything")]
    site.wait_until_deployed(*names)
    battle = site.api("POST", "battles/", {"voter": "ann"})["id"]
    turn = site.api("POST", f"battles/{battle}/messages/", {"text": "Hello"})["turn"]
    site.api("POST", f"battles/{battle}/reports/", {"turn": turn, "side": "a"})
    site.api("POST", f"battles/{battle}/vote/", {"winner": "a"})
    wait_for(lambda: site.everything("leaderboard/")[0]["num_battles"], "the vote to be rated")
    site.api("POST", "evaluations/", {"kind": "character", "submission": "a_v1", "sample_size": 1})
    site.run("token", "plaything")
    site.api("POST", "providers/", {"name": "scripted", "base_url": models.base_url})
    known = {"submission_id": "plaything_v1", "username": "plaything", "battle_id": battle}
    known["name"] = "scripted"
    return known | {"id": 1, "run_id": 1, "slug": site.everything("characters/")[0]["slug"]}


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_no_request_crashes_the_api_or_gets_an_answer_outside_the_schema(tmp_path):
    limits = dict.fromkeys(("VOTER_RATE", "CHAT_RATE"), NO_RATE_LIMITS)
    with ScriptedServer() as models, Site(tmp_path, **limits) as site:
        known = stock(site, models)
        # Made-up submissions name made-up hosts and folders, which no worker should act on.
        for worker in site.roles("worker"):
            worker.suspend()
        config = tmp_path / "schemathesis.toml"
        values = "".join(f'"path.{name}" = {value!r}\n' for name, value in known.items())
        config.write_text(f"[parameters]\n{values}")
        command = [Path(sys.executable).with_name("schemathesis"), "--config-file", config, "run"]
        command += [f"{site.url}/api/v1/schema/", "--header", f"Authorization: Bearer {site.token}"]
        command += ["--checks", CHECKS, "--phases", "fuzzing", "--max-examples", EXAMPLES]
        command += ["--seed", "1", "--generation-database", "none", "--continue-on-failure"]
        # This one calls the provider, whose address another request may have made up.
        command += ["--exclude-name", "GET /api/v1/providers/{name}/models/"]
        command += ["--suppress-health-check", "all"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-20_000:]
        assert "Traceback" not in site.log()
