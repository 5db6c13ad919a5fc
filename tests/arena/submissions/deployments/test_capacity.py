import pytest

from arena.submissions.deployments import hosting
from arena.submissions.deployments.capacity import reservations
from arena.submissions.lifecycle import actions
from arena.submissions.models import Deployment
from inference.engines.machine import stated_cluster
from tests.arena.submissions.harness import fresh

LARGE = {"num_hidden_layers": 50, "hidden_size": 1024}


@pytest.fixture
def set_budget(settings):
    def change(memory_bytes):
        settings.RINGSIDE_MEMORY_BUDGET_GB = memory_bytes / 1e9
        hosting.engines.cache_clear()

    return change


@pytest.fixture
def incumbent(host, set_budget):
    """A large model, in an arena with no room for a second."""
    submission = host("incumbent", config=LARGE)
    set_budget(1.6 * reservations()[0].memory_bytes)
    return submission


def test_what_does_not_fit_waits_in_line_and_holds_no_worker(incumbent, host, workers, deployer):
    first, second = host("first", config=LARGE), host("second", config=LARGE)
    workers.settle()
    assert "number 1 in line" in fresh(first).waiting_for
    assert "number 2 in line" in fresh(second).waiting_for
    assert (fresh(first).status, first.stage_runs.last().attempts) == ("pending", 1)
    assert len(deployer.started) == 1


def test_a_retirement_deploys_the_first_in_line(incumbent, host, workers):
    first, second = host("first", config=LARGE), host("second", config=LARGE)
    actions.retire(incumbent, reason="Lost.", evidence={})
    workers.drain()
    assert (fresh(first).status, fresh(first).waiting_for) == ("deployed", "")
    assert fresh(second).status == "pending"


def test_a_small_model_may_pass_one_that_waits(incumbent, host):
    assert (host("large", config=LARGE).status, host("small").status) == ("pending", "deployed")


def test_the_same_weights_need_no_more_room(incumbent, host):
    assert host("incumbent").status == "deployed"


def test_cancelling_leaves_the_line(incumbent, host, workers):
    first, second = host("first", config=LARGE), host("second", config=LARGE)
    actions.cancel(first, actor=None)
    workers.settle(1)
    assert "number 1 in line" in fresh(second).waiting_for
    assert Deployment.objects.get(pk=first.deployment_id).state == "stopped"


@pytest.mark.parametrize(("factor", "status"), [(3, "deployed"), (0.5, "failed")])
def test_the_line_follows_a_new_budget(incumbent, host, workers, set_budget, factor, status):
    waiting = host("waiting", config=LARGE)
    set_budget(factor * reservations()[0].memory_bytes)
    workers.settle(1)
    assert fresh(waiting).status == status


def test_in_a_cluster_each_model_takes_a_whole_gpu(host, settings):
    settings.RINGSIDE_DEPLOYER = "kserve"
    settings.RINGSIDE_KSERVE_GPU_NAME = "L4"
    first, second = host("first"), host("second")
    assert hosting.engines().machine == stated_cluster(
        gpu_name="L4", gpu_count=1, gpu_memory_bytes=24 * 10**9
    )
    assert (first.status, first.engine, first.gpu_counts) == ("deployed", "vllm", {"L4": 1})
    assert "in line" in second.waiting_for


def test_a_model_that_cannot_fit_beside_its_own_helper_fails(host, set_budget):
    helper, _ = host("helper", submission_type="reward"), host("rival", config=LARGE)
    small, large = sorted(each.memory_bytes for each in reservations())
    set_budget(large + small / 2)
    model = host(config=LARGE, reward_model=helper.submission_id, generation_params={"best_of": 2})
    assert (model.status, "beside its helpers" in model.status_reason) == ("failed", True)
