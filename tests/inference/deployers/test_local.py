import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import HTTPServer
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from inference.artifacts.disk import remove_folder
from inference.artifacts.store import FolderStore
from inference.deployers import supervisor
from inference.deployers.base import State
from inference.deployers.local import LocalDeployer
from inference.engines.base import Launch
from inference.engines.capacity import Placement
from inference.engines.machine import Gpu
from tests.inference.deployers import toy_server
from tests.inference.deployers.serving import API_KEY, server_spec, settled
from tests.site import is_alive
from tests.support import REPOSITORY, wait_for

BEHAVIOURS = ("serves", "fails", "loads-for-ever", "chatty", "stubborn", "absent")


class ToyEngine:
    key_variable = "TOY_KEY"
    health_path = "/health"

    def launch(self, spec, folder, *, host, port):
        python = str(folder / "python") if spec.engine == "absent" else sys.executable
        return Launch([python, "-S", "-P", toy_server.__file__], [spec.engine, str(port)])


def make_deployer(home, **options):
    (home / "models" / "abc").mkdir(parents=True, exist_ok=True)
    engines = dict.fromkeys(BEHAVIOURS, ToyEngine())
    options = {"grace_seconds": 0.2} | options
    return LocalDeployer(home / "servers", FolderStore(home / "models"), engines, **options)


@pytest.fixture
def deployer(tmp_path):
    deployer = make_deployer(tmp_path)
    yield deployer
    deployer.stop_all()


def serve(deployer, engine="serves", **changes):
    deployer.start(server_spec(engine=engine, **changes))
    return settled(deployer)


def tree(status):
    root = psutil.Process(status.pid).parent()
    return [root, *root.children(recursive=True)]


def is_gone(process):
    return not is_alive(process)


def death(deployer):
    wait_for(lambda: deployer.status("model-1").state == State.DEAD)
    return deployer.status("model-1").reason


def test_a_server_goes_from_missing_to_ready_and_back(deployer):
    assert deployer.status("model-1").state == State.MISSING
    status = serve(deployer)
    assert (status.state, deployer.running()) == (State.READY, ["model-1"])
    assert status.base_url.startswith("http://127.0.0.1:")
    assert status.memory_bytes > 1_000_000
    deployer.stop("model-1")
    deployer.stop("model-1")
    assert (deployer.status("model-1").state, deployer.running()) == (State.MISSING, [])


def test_racing_starts_make_one_server(deployer, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda _: serve(make_deployer(tmp_path)), range(6)))
    assert len({(status.state, status.pid, status.base_url) for status in statuses}) == 1


def test_a_server_outlives_the_killed_process_that_started_it(deployer, tmp_path):
    worker = (
        f"import os, pathlib, sys; from {__name__} import *;"
        "make_deployer(pathlib.Path(sys.argv[1])).start(server_spec(engine='serves'));"
        "os.killpg(0, signal.SIGKILL)"
    )
    command = [sys.executable, "-c", worker, tmp_path]
    assert subprocess.run(command, cwd=REPOSITORY, start_new_session=True).returncode == -9
    assert settled(deployer).state == State.READY


def test_stop_ends_processes_that_resist_or_hide(deployer):
    processes = tree(serve(deployer, "stubborn"))
    assert len(processes) == 4
    deployer.stop("model-1")
    assert all(map(is_gone, processes))


def test_a_killed_server_is_dead_leaves_no_child_and_can_start_again(deployer):
    first = serve(deployer)
    processes = tree(first)
    os.kill(first.pid, signal.SIGKILL)
    assert "killed" in death(deployer)
    wait_for(lambda: all(map(is_gone, processes)))
    assert serve(deployer).state == State.READY


def test_a_server_whose_supervisor_was_killed_is_still_found_and_stopped(deployer):
    processes = tree(serve(deployer))
    processes[0].kill()
    wait_for(lambda: is_gone(processes[0]))
    assert deployer.status("model-1").state == State.READY
    deployer.stop("model-1")
    assert all(map(is_gone, processes))


def test_a_server_killed_with_its_supervisor_is_dead_though_a_child_lives(deployer):
    processes = tree(serve(deployer, "stubborn"))
    for process in processes[:2]:
        process.kill()
    wait_for(lambda: all(map(is_gone, processes[:2])))
    assert deployer.status("model-1").state == State.DEAD
    for process in processes[2:]:
        process.kill()


def test_a_server_whose_record_was_lost_is_still_found_and_stopped(deployer, tmp_path):
    processes = tree(serve(deployer))
    remove_folder(tmp_path / "servers")
    assert deployer.running() == ["model-1"]
    deployer.stop_all()
    assert all(map(is_gone, processes))


def test_a_stranger_with_the_servers_pid_is_left_alone(deployer, tmp_path):
    for process in tree(serve(deployer)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    with subprocess.Popen(toy_server.SLEEP) as stranger:
        (tmp_path / "servers" / "model-1" / supervisor.PID).write_text(str(stranger.pid))
        death(deployer)
        deployer.stop("model-1")
        survived = stranger.poll() is None
        stranger.kill()
    assert survived


def test_a_stranger_on_the_servers_port_does_not_make_it_ready(deployer):
    port = urlsplit(deployer.start(server_spec(engine="loads-for-ever")).base_url).port
    with HTTPServer(("127.0.0.1", port), toy_server.Handler) as stranger:
        threading.Thread(target=stranger.serve_forever, daemon=True).start()
        state = deployer.status("model-1").state
        stranger.shutdown()
    assert state == State.STARTING


def test_another_arenas_server_is_left_alone(deployer, tmp_path):
    serve(deployer)
    other = make_deployer(tmp_path / "other")
    assert other.running() == []
    other.stop("model-1")
    assert deployer.status("model-1").state == State.READY


def test_a_failed_load_gives_its_last_line_without_paths(deployer):
    reason = serve(deployer, "fails").reason
    assert reason == "The model server exited: The file model.safetensors is unreadable."


@pytest.mark.parametrize("end", [lambda deployer: deployer.stop("model-1"), serve])
def test_a_crashed_servers_log_outlives_it(deployer, tmp_path, end):
    serve(deployer, "fails")
    end(deployer)
    deployer.stop("model-1")
    kept = tmp_path / "servers" / "model-1.last.log"
    assert "model.safetensors is unreadable" in kept.read_text()
    assert kept.stat().st_mode & 0o777 == 0o600


def test_only_the_newest_logs_of_servers_that_failed_are_kept(deployer, tmp_path, monkeypatch):
    monkeypatch.setattr("inference.deployers.local.MAX_LAST_LOGS", 1)
    for name, engine in [("old", "fails"), ("new", "fails"), ("healthy", "serves")]:
        deployer.start(server_spec(name=name, engine=engine))
        settled(deployer, name)
        deployer.stop(name)
    assert [path.name for path in tmp_path.glob("servers/*.log")] == ["new.last.log"]


def test_a_program_that_cannot_run_is_named(deployer):
    assert "python could not be run" in serve(deployer, "absent").reason


def test_a_silent_server_is_dead_only_after_a_while(deployer, tmp_path, monkeypatch):
    os.kill(serve(deployer).pid, signal.SIGSTOP)
    monkeypatch.setattr("inference.deployers.local.HEALTH_TIMEOUT_SECONDS", 0.1)
    assert deployer.status("model-1").state == State.READY
    assert "stopped answering" in death(make_deployer(tmp_path, hang_seconds=0))


def test_a_server_gets_its_key_and_gpus_but_no_secret_of_the_site(deployer, monkeypatch, tmp_path):
    for name in ("RINGSIDE_DATABASE_URL", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "site-secret")
    gpus = [Gpu(id=index, name="A100", memory_bytes=80 << 30) for index in "13"]
    status = serve(deployer, placement=Placement(memory_bytes=1, gpus=gpus, gpu_percent=50))
    environment = requests.get(status.base_url).json()
    assert (environment["TOY_KEY"], environment["CUDA_VISIBLE_DEVICES"]) == (API_KEY, "1,3")
    assert "site-secret" not in environment.values()
    assert not any(API_KEY in " ".join(process.cmdline()) for process in tree(status))
    assert not any(API_KEY in path.read_text() for path in tmp_path.glob("servers/model-1/*"))


def test_the_log_is_bounded_and_keeps_its_end(deployer):
    serve(deployer, "chatty")
    wait_for(lambda: len(deployer.log("model-1")) < supervisor.MAX_LOG_BYTES)
    assert "chatter" in deployer.log("model-1")


@pytest.mark.parametrize("name", ["", "..", "a/b"])
def test_a_name_cannot_reach_another_folder(deployer, name):
    with pytest.raises(ValueError, match="not a server name"):
        deployer.stop(name)
