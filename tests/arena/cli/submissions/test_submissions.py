"""The commands that use the API, against a real site."""

import json
import socket
import subprocess
import sys
import threading

import pytest
import requests
from click.testing import CliRunner

from arena.cli import main
from arena.cli.submissions.following import StageReport
from tests.support import wait_for


@pytest.fixture
def models(site):
    return site.models


@pytest.fixture
def run(site):
    def invoke(*arguments, stdin=None, **settings):
        settings = {"URL": site.url, "TOKEN": site.token} | settings
        env = {f"RINGSIDE_{name}": value for name, value in settings.items()}
        return CliRunner().invoke(main, arguments, input=stdin, env=env, catch_exceptions=False)

    return invoke


@pytest.fixture
def submit(run, models, tmp_path):
    def submit_endpoint(name):
        endpoint = f"endpoint:\n  base_url: {models.base_url}\n  model: {name}\n"
        path = tmp_path / "recipe.yaml"
        path.write_text(f"submission_type: endpoint\nmodel_repo: {name}\n{endpoint}")
        return run("submit", str(path), "--wait")

    return submit_endpoint


def test_a_submission_is_followed_through_its_life(run, submit):
    result = submit("life")
    assert (result.exit_code, result.stdout) == (0, "life_v1\n")
    assert "5 requests" in result.stderr
    assert "life_v1" in run("list", "--mine", "--status", "deployed").stdout
    assert json.loads(run("show", "life_v1", "--json").stdout)["status"] == "deployed"
    assert "generation_params.top_k" in run("show", "life_v1", TOKEN="").stdout
    assert run("logs", "life_v1").stdout == run("logs", "life_v1", "--follow").stdout != ""
    assert run("deactivate", "life_v1").stdout == "life_v1 is inactive.\n"
    assert run("deactivate", "life_v1").exit_code == 1
    assert run("activate", "life_v1", "--wait").stdout == "life_v1 is deployed.\n"
    assert run("teardown", "life_v1", "--wait").stdout == "life_v1 is torndown.\n"


def test_a_failed_pipeline_fails_the_command(run, tmp_path):
    result = run("submit", str(tmp_path / "missing"), "--wait")
    assert result.exit_code == 1
    assert "is failed." in result.stderr.splitlines()[-1]


def test_a_chat_remembers_and_cannot_steer_the_terminal(run, submit, models):
    models.script("loud", text="Hi\x1b]0;title\x07\x9b2J")
    submit("loud")
    result = run("chat", "loud_v1", stdin="One\n\nTwo\n")
    assert result.stdout == "Hi\\x1b]0;title\\x07\\x9b2J\n" * 2
    assert [message["role"] for message in models.requests[-1].body["messages"]] == [
        *("user", "assistant", "user")
    ]


def test_a_waiting_playground_holds_up_no_other_page(run, site, submit, models):
    submit("slow")
    browser = requests.Session()
    form = browser.get(site.api("POST", "accounts/operator/password-link/")["url"]).url
    passwords = dict.fromkeys(("new_password1", "new_password2"), "a-long-walk-at-low-tide")
    browser.post(form, {"csrfmiddlewaretoken": browser.cookies["csrftoken"], **passwords})
    asked, released = threading.Event(), threading.Event()
    models.script("slow", respond=lambda body: asked.set() or (released.wait(120) and "Done"))
    message = {"csrfmiddlewaretoken": browser.cookies["csrftoken"], "message": "Hi"}
    chat = threading.Thread(target=browser.post, args=[f"{site.url}/playground/slow_v1/", message])
    chat.start()
    try:
        wait_for(asked.is_set, "the model to be asked")
        assert requests.get(f"{site.url}/submissions/slow_v1/", timeout=60).ok
        assert chat.is_alive()
    finally:
        released.set()
        chat.join()


def test_every_faulty_field_gets_a_line(run):
    result = run("submit", "-", stdin="model_repo: a/b\ncolour: red\ngeneration_params: {top_p: 7}")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 2)
    assert "generation_params.top_p" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "settings", "code", "words"),
    [
        (["submit", "a/b"], {"TOKEN": "rs_wrong"}, 1, "RINGSIDE_TOKEN is unknown"),
        (["submit", "a/b"], {"TOKEN": ""}, 2, "Set RINGSIDE_TOKEN"),
        (["submit", "a/b"], {"TOKEN": "two\nlines"}, 2, "token alone"),
        (["submit", "a/b"], {"URL": "arena"}, 2, "RINGSIDE_URL must be"),
        (["submit", "missing.yaml"], {}, 2, "No such file"),
        (["show", "nobody_v1"], {}, 2, "no such submission"),
        (["logs", "../policy"], {}, 2, "not a submission's id"),
        (["list", "--status", "happy"], {}, 2, "status"),
    ],
)
def test_a_fault_gets_one_line(run, arguments, settings, code, words):
    result = run(*arguments, **settings)
    [line] = result.stderr.splitlines()
    assert (result.exit_code, words in line) == (code, True)


def test_an_unreachable_arena_gets_one_line(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run("submit", "a/b", URL=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    [line] = result.stderr.splitlines()
    assert (result.exit_code, "Cannot reach" in line) == (1, True)


def test_a_log_that_lost_its_start_is_not_repeated():
    report = StageReport()
    stage = {"run": 1, "stage": "fetch", "state": "running", "detail": ""}
    stage |= {"finished_at": None, "bytes_total": None}
    list(report.new_lines(stage | {"log": "one\ntwo\n"}))
    [line] = report.new_lines(stage | {"log": "e\ntwo\nthree\n"})
    assert line.split() == ["fetch", "three"]


def test_the_commands_need_no_django():
    code = "import sys, arena.cli.submissions.submit, arena.cli.submissions.manage"
    code += "; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
