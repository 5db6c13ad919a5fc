import signal
import socket

import pytest
import requests

from tests.site import Site, is_alive
from tests.support import CHAT_MODEL, wait_for


def test_a_busy_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = Site(tmp_path).run("serve", "--port", port, check=False)
    assert result.returncode == 1
    assert result.stderr == f"Error: Port {port} is in use; choose another with --port.\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REPLY_TIMEOUT", "soon"),
        ("DEPLOYER", "docker"),
        ("DATABASE_URL", "mysql://ann:hunter2@localhost/arena"),
        ("DATABASE_URL", "postgresql://ann:hunter2/x@localhost/arena"),
        ("PUBLIC_URL", "arena.example"),
        ("TRUSTED_PROXIES", "everyone"),
    ],
)
def test_a_faulty_setting_is_named_in_one_line(tmp_path, name, value):
    result = Site(tmp_path).run("serve", "--port", 0, check=False, **{name: value})
    [line] = result.stderr.splitlines()
    assert (result.returncode, f"RINGSIDE_{name} must be" in line) == (2, True)
    assert "hunter2" not in line


def test_one_home_holds_one_arena_and_ctrl_c_stops_every_role(tmp_path):
    with Site(tmp_path) as site:
        second = site.run("serve", "--port", 0, check=False)
        assert (second.returncode, "already runs" in second.stderr) == (1, True)
        roles = site.roles()
        site.stop(signal.SIGINT)
        assert (site.process.returncode, len(roles)) == (0, 4)
        assert not any(map(is_alive, roles))
        assert "Traceback" not in site.log()


def test_a_killed_role_returns_and_none_outlives_a_killed_supervisor(tmp_path):
    with Site(tmp_path) as site:
        [web] = site.roles("web")
        web.kill()
        assert requests.get(f"{site.url}/leaderboard/", timeout=120).ok
        roles = site.roles()
        site.stop(signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, roles)), "the roles to exit")


@pytest.mark.real_model
def test_a_real_model_outlasts_the_killing_of_worker_server_and_site(tmp_path):
    with Site(tmp_path) as site:
        name = site.submit(model_repo=CHAT_MODEL, generation_params={"max_output_tokens": 2})
        chat = {"chat_history": [{"sender": "User", "message": "Hello"}]}

        def answers():
            return site.request("POST", f"submissions/{name}/chat/", chat).ok

        [first_server] = wait_for(site.model_servers, "the pipeline to start a server", 300)
        site.roles("worker", "slow")[0].kill()
        site.wait_until_deployed(name)

        first_server.kill()
        wait_for(answers, "the server to return", 300)

        site.kill()
        site.start()
        wait_for(answers, "the model to return", 300)
        assert len(site.model_servers()) == 1

        site.stop()
        assert site.model_servers() == []
