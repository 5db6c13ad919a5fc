import pytest

from arena.core import jobs
from arena.submissions.deployments import hosting
from arena.submissions.intake.creation import create_submission
from tests.arena.submissions.harness import ScriptedDeployer, Workers, fresh, write_model

_BUILT_ONCE = (hosting.engines, hosting.store, hosting.deployer)


@pytest.fixture
def home(settings, tmp_path):
    settings.RINGSIDE_HOME = tmp_path / "home"
    settings.RINGSIDE_MEMORY_BUDGET_GB = 100
    for built in _BUILT_ONCE:
        built.cache_clear()
    yield settings.RINGSIDE_HOME
    for built in _BUILT_ONCE:
        built.cache_clear()


@pytest.fixture
def workers(transactional_db, home, monkeypatch):
    pool = Workers()
    monkeypatch.setattr(jobs, "_publish", pool.publish)
    return pool


@pytest.fixture
def deployer(server, home, monkeypatch):
    scripted = ScriptedDeployer(server.base_url)
    monkeypatch.setattr(hosting, "deployer", lambda: scripted)
    return scripted


@pytest.fixture
def submit(workers):
    """Submits, and returns the submission as it is when no job is left to run."""

    def run(data, *, actor=None):
        submission = create_submission(data, actor=actor)
        workers.drain()
        return fresh(submission)

    return run


@pytest.fixture
def host(submit, deployer, tmp_path):
    """`host("alpha")` submits a folder of that name, which the scripted server then serves."""

    def run(name="alpha", *, config=None, actor=None, **fields):
        folder = tmp_path / name
        if not folder.exists():
            classifies = fields.get("submission_type", "basic") != "basic"
            defaults = {"architectures": ["BertForSequenceClassification"]} if classifies else {}
            write_model(folder, **defaults | (config or {}))
        return submit({"model_repo": str(folder), **fields}, actor=actor)

    return run
