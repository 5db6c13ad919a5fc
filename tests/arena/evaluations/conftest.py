from datetime import timedelta

import pytest

from arena.evaluations.configuration import update_setup
from tests.arena.evaluations.factories import make_helper, prefers_good
from tests.arena.submissions.factories import make_submission
from tests.scripted_server import ScriptedServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("arena.evaluations.running.runner.FIRST_REST", timedelta())
    with ScriptedServer() as server:
        server.script("alpha", text="A good <script>reply</script>.")
        server.script("judge", respond=prefers_good)
        server.script(
            "guard", labels=["safe", "unsafe"], logits=lambda text: [0, text.count("!") - 0.5]
        )
        yield server


@pytest.fixture
def alpha(db, server):
    """A submission, in an arena with a judge, a baseline and a safety classifier."""
    setup = {
        "judge_endpoint": {"base_url": server.base_url, "model": "judge", "api_key": "sk-secret"},
        "baseline": make_submission("base", url=server.base_url),
        "safety_model": make_helper("guard", "guard", server.base_url),
        **{f"{kind}_sample_size": 4 for kind in ("win_rate", "safety", "character")},
    }
    update_setup(setup, actor=None)
    return make_submission("alpha", url=server.base_url)


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    """A renewal comes from another thread, which a test's open transaction would block."""
    monkeypatch.setattr("arena.core.leases.LEASE_SECONDS", 36_000)
