"""Stand-ins for the broker and the model servers, so that a test decides what happens when."""

import json
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
from django.db import connection
from django.utils import timezone
from safetensors.numpy import save_file

from arena.core.errors import Refusal
from arena.submissions import tasks
from arena.submissions.deployments import reconciler
from arena.submissions.models import Deployment, StageRun, Submission
from inference.deployers.base import Deployer, ServerStatus, State
from tests.support import wait_for


class Workers:
    """Runs the real tasks, from a queue in memory."""

    def __init__(self):
        self.queue = deque()

    def publish(self, name, arguments, queue):
        if name.startswith(tasks.__name__):
            self.queue.append((getattr(tasks, name.rpartition(".")[2]), arguments))

    def drain(self):
        while True:
            try:
                task, arguments = self.queue.popleft()
            except IndexError:
                return
            task.run(*arguments)

    def tick(self):
        reconciler.resume_work()
        reconciler.check_deployments()
        self.drain()

    def settle(self, ticks=12):
        """Ticks, with every pause cut short."""
        for _ in range(ticks):
            self.drain()
            now = timezone.now()
            Submission.objects.exclude(wake_at=None).update(wake_at=now)
            StageRun.objects.exclude(retry_at=None).update(retry_at=now)
            Deployment.objects.exclude(restart_at=None).update(restart_at=now)
            self.tick()

    def until(self, condition, seconds=400):
        """Ticks in real time."""
        logs = StageRun.objects.values_list("log")
        wait_for(lambda: self.tick() or condition(), lambda: f"the stages: {list(logs)}", seconds)


class ScriptedAdapters:
    """Those of one server. `on_load` may raise."""

    def __init__(self):
        self.names = set()
        self.on_load = lambda name: None

    def loaded(self):
        return set(self.names)

    def load(self, name, folder):
        assert (folder / "adapter_model.safetensors").exists()
        self.on_load(name)
        self.names.add(name)

    def unload(self, name):
        self.names.discard(name)


class ScriptedDeployer(Deployer):
    """Every server that it starts is the scripted one."""

    def __init__(self, base_url):
        self.ready = ServerStatus(State.READY, base_url)
        self.after_start = self.ready
        self.servers = {}
        self.started = []
        self.adapter_client = ScriptedAdapters()

    def start(self, spec):
        self.started.append(spec)
        self.adapter_client.names.clear()
        self.servers[spec.name] = self.after_start
        return self.after_start

    def status(self, name):
        return self.servers.get(name, ServerStatus(State.MISSING))

    def stop(self, name):
        self.servers.pop(name, None)

    def running(self):
        return list(self.servers)

    def adapters(self, base_url, api_key):
        return self.adapter_client

    def set_all(self, status):
        self.servers = dict.fromkeys(self.servers, status)


LOADING = ServerStatus(State.STARTING)
KILLED = ServerStatus(State.DEAD, reason="The model server was killed.")


def write_model(folder, *, chat_template="{{ messages }}", **config):
    """Files that pass for a model until something loads them."""
    folder.mkdir(parents=True)
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama"} | config
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text("{}")
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": chat_template}))
    save_file({"weight": np.zeros((30, 40), np.float32)}, folder / "model.safetensors")
    return folder


def endpoint(url, model="alpha", **fields):
    recipe = {"submission_type": "endpoint", "model_repo": model}
    return recipe | {"endpoint": {"base_url": url, "model": model}} | fields


def fresh(submission):
    return Submission.objects.get(pk=submission.pk)


def at_once(calls):
    """Each call's result or refusal, from threads that start together."""
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except Refusal as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
