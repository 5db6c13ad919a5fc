import pytest

from arena.evaluations.configuration import update_setup
from inference.artifacts.resolve import resolve
from inference.engines.choice import Engines
from tests.arena.evaluations.factories import evaluate, make_helper
from tests.arena.submissions.factories import make_submission
from tests.inference.chat.test_real_client import MACHINE, running
from tests.scripted_server import ScriptedServer
from tests.support import CHAT_MODEL, SCORING_MODEL

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800), pytest.mark.django_db]


def served(name, server, **columns):
    return make_submission(
        name, url=server.base_url, model=server.model, api_key=server.api_key, **columns
    )


@pytest.mark.long
def test_an_overheated_twin_loses_clearly_unless_the_judge_always_says_first(tmp_path_factory):
    relevance = resolve(SCORING_MODEL)
    with (
        running(tmp_path_factory, resolve(CHAT_MODEL), Engines(MACHINE)) as chat,
        running(tmp_path_factory, relevance, Engines(MACHINE)) as scorer,
    ):
        params = {"max_output_tokens": 32, "seed": 1}
        sound = served("sound", chat, params={**params, "temperature": 0.7})
        broken = served("broken", chat, params={**params, "temperature": 5.0})
        judge = make_helper("relevance", "reward", scorer.base_url, scorer.model, scorer.api_key)
        update_setup({"judge": judge, "baseline": sound, "win_rate_sample_size": 24}, actor=None)
        result = evaluate("win_rate", broken).result
    assert result["n_total"] == 24
    assert result["win_rate"] + 3 * result["standard_error"] < 50

    with ScriptedServer() as server:
        server.script("judge", text="first")
        endpoint = {"base_url": server.base_url, "model": "judge"}
        update_setup({"judge_endpoint": endpoint}, actor=None)
        result = evaluate("win_rate", broken).result
    assert (result["win_rate"], result["order_agreement"], result["n_total"]) == (50, 0, 24)
