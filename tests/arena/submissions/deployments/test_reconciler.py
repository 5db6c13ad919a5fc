import shutil
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from arena.core.leases import hold_lease
from arena.submissions.availability import battle_ready
from arena.submissions.deployments import hosting, reconciler, supervisor
from arena.submissions.intake.creation import create_submission
from arena.submissions.lifecycle import actions
from arena.submissions.models import Deployment, Submission
from arena.submissions.pipeline import files
from inference.errors import RetryableError
from tests.arena.submissions.harness import KILLED, LOADING, endpoint, fresh


class WorkerKilled(BaseException):
    """Passes every handler, as the end of a process does."""


def die(*_, **__):
    raise WorkerKilled


def test_a_pipeline_resumes_at_the_stage_in_which_its_worker_died(host, workers, monkeypatch):
    with monkeypatch.context() as doomed:
        doomed.setattr(files, "fetch", die)
        with pytest.raises(WorkerKilled):
            host()
    workers.settle(1)
    submission = Submission.objects.get()
    attempts = dict(submission.stage_runs.values_list("stage", "attempts"))
    assert (submission.status, attempts["validate"], attempts["fetch"]) == ("deployed", 1, 2)


def test_a_stage_that_always_kills_its_worker_ends_in_failure(host, workers, monkeypatch):
    monkeypatch.setattr(files, "fetch", die)
    with pytest.raises(WorkerKilled):
        host()
    for _ in range(10):
        with pytest.raises(WorkerKilled):
            workers.settle(1)
    workers.settle(1)
    assert "kept being interrupted" in Submission.objects.get(status="failed").status_reason


def test_a_teardown_resumes_after_its_worker_died(host, workers, monkeypatch):
    submission = actions.teardown(host(), actor=None)
    with monkeypatch.context() as doomed:
        doomed.setattr(hosting.store(), "delete", die)
        with pytest.raises(WorkerKilled):
            workers.drain()
    workers.settle(1)
    assert fresh(submission).status == "torndown"
    assert not hosting.store().has(submission.artifact.key)


def test_a_pipeline_that_a_live_worker_holds_is_left_to_it(workers, server, deployer):
    submission = create_submission(endpoint(server.base_url), actor=None)
    with hold_lease(f"submission:{submission.pk}"):
        workers.settle(1)
        reconciler.resume_work()
        assert (len(workers.queue), submission.stage_runs.count()) == (0, 0)


def test_a_dead_deployment_leaves_battles_and_comes_back_at_its_new_address(
    host, deployer, workers
):
    submission = host()
    deployer.set_all(KILLED)
    deployer.after_start = LOADING
    workers.tick()
    assert (len(deployer.started), battle_ready().count()) == (2, 0)
    deployer.set_all(replace(deployer.ready, base_url="http://127.0.0.1:9/v1"))
    workers.tick()
    assert battle_ready().get().deployment.base_url == "http://127.0.0.1:9/v1"
    assert submission.status_changes.count() == 2


def test_restarts_back_off(host, deployer, workers, monkeypatch):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", (0, 600))
    host()
    deployer.set_all(KILLED)
    deployer.after_start = KILLED
    for _ in range(5):
        workers.tick()
    assert len(deployer.started) == 2


def test_a_crash_loop_ends_with_a_public_reason(host, deployer, workers):
    scorer = host("scorer", submission_type="reward")
    chat = host(reward_model=scorer.submission_id)
    deployer.servers[scorer.deployment.name] = deployer.after_start = KILLED
    workers.settle(15)
    assert (fresh(scorer).status, fresh(chat).status) == ("inactive", "inactive")
    assert "was killed (it failed 6 times in a row)" in fresh(scorer).status_reason
    assert scorer.submission_id in fresh(chat).status_reason
    assert deployer.running() == []


def test_rare_crashes_never_add_up(host, deployer, workers):
    submission = host()
    for _ in range(8):
        Deployment.objects.update(ready_at=timezone.now() - timedelta(hours=1))
        deployer.set_all(KILLED)
        workers.tick()
        workers.tick()
    assert list(battle_ready()) == [submission]


def test_a_restart_that_hangs_is_replaced(host, deployer, workers):
    host()
    deployer.set_all(LOADING)
    workers.tick()
    Deployment.objects.update(started_at=timezone.now() - timedelta(days=1))
    workers.settle(2)
    assert (len(deployer.started), battle_ready().count()) == (2, 1)


def test_an_outage_of_the_deployer_is_not_held_against_a_model(
    host, deployer, workers, monkeypatch
):
    def away(spec):
        raise RetryableError("The cluster could not be reached.")

    submission = host()
    deployer.stop_all()
    with monkeypatch.context() as outage:
        outage.setattr(deployer, "start", away)
        workers.settle()
    workers.settle(2)
    assert list(battle_ready()) == [submission]


def test_models_come_back_after_a_shutdown(host, deployer, workers):
    submission = host()
    supervisor.stop_local_deployments()
    assert (deployer.running(), battle_ready().count()) == ([], 0)
    workers.tick()
    workers.tick()
    assert list(battle_ready()) == [submission]
    assert Deployment.objects.get().crashes == 0


def test_a_shutdown_leaves_a_clusters_deployments_running(host, deployer, settings):
    host()
    settings.RINGSIDE_DEPLOYER = "kserve"
    supervisor.stop_local_deployments()
    assert len(deployer.running()) == 1


def test_weights_that_have_gone_are_fetched_again(host, deployer, workers):
    submission = actions.protect(host(), actor=None)
    supervisor.stop_local_deployments()
    hosting.store().delete(submission.artifact.key)
    workers.settle(3)
    assert battle_ready().get().status == "protected"
    assert hosting.store().has(submission.artifact.key)


def test_weights_that_cannot_be_fetched_again_leave_it_inactive(host, workers, tmp_path):
    submission = host()
    supervisor.stop_local_deployments()
    hosting.store().delete(submission.artifact.key)
    shutil.rmtree(tmp_path / "alpha")
    workers.settle(3)
    assert fresh(submission).status == "inactive"


def test_weights_that_go_while_it_is_pending_are_fetched_again(host, deployer, workers):
    resting = actions.deactivate(host(), actor=None)
    workers.drain()
    deployer.after_start = LOADING
    actions.protect(resting, actor=None)
    workers.drain()
    supervisor.stop_local_deployments()
    hosting.store().delete(resting.artifact.key)
    deployer.after_start = deployer.ready
    workers.settle(4)
    assert battle_ready().get().status == "protected"
    assert hosting.store().has(resting.artifact.key)
    assert (fresh(resting).run, resting.stage_runs.filter(finished_at=None).count()) == (3, 0)


def test_a_failed_activation_leaves_it_inactive_and_able_to_come_back(submit, server, workers):
    submission = actions.deactivate(submit(endpoint(server.base_url)), actor=None)
    server.script("alpha", status=500)
    actions.activate(submission, actor=None)
    workers.settle(4)
    assert fresh(submission).status == "inactive"
    assert "activate it again once that is fixed" in fresh(submission).status_reason
    server.script("alpha", text="Hello")
    actions.activate(submission, actor=None)
    workers.drain()
    assert fresh(submission).status == "deployed"


def test_syncing_a_ready_deployment_keeps_its_record(host):
    submission = host()
    Submission.objects.update(failed_replies=2)
    supervisor.sync_deployment(submission.deployment.name)
    assert fresh(submission).failed_replies == 2
    assert Deployment.objects.get().ready_at == submission.deployment.ready_at


def test_orphans_and_unused_deployments_are_stopped(host, deployer, workers):
    kept = host("kept")
    actions.deactivate(host("unused"), actor=None)
    workers.queue.clear()
    deployer.servers["m-orphan"] = deployer.ready
    workers.tick()
    assert deployer.running() == [kept.deployment.name]


def test_a_deployment_that_a_pipeline_is_starting_is_left_alone(
    host, deployer, workers, monkeypatch
):
    start = deployer.start

    def interrupted(spec):
        deployer.servers[spec.name] = KILLED  # How a half-started server looks from outside.
        workers.tick()
        return start(spec)

    monkeypatch.setattr(deployer, "start", interrupted)
    assert host().status == "deployed"
    assert (len(deployer.started), Deployment.objects.get().crashes) == (1, 0)


def test_a_submission_that_joins_a_stopping_deployment_gets_a_new_one(
    host, deployer, workers, monkeypatch
):
    submission = actions.deactivate(host(), actor=None)
    stop = deployer.stop

    def slowly(name):
        monkeypatch.setattr(deployer, "stop", stop)
        actions.activate(submission, actor=None)
        workers.drain()
        stop(name)

    monkeypatch.setattr(deployer, "stop", slowly)
    workers.drain()
    assert (fresh(submission).status, len(deployer.running())) == ("deployed", 1)


def test_an_idle_tick_reads_three_times_and_writes_nothing(host, workers):
    for name in "abc":
        host(name)
    with CaptureQueriesContext(connection) as queries:
        reconciler.resume_work()
        reconciler.check_deployments()
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"] * 3
    assert not workers.queue
