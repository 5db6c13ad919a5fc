import logging
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from arena.core.leases import hold_lease
from arena.submissions.availability import battle_ready
from arena.submissions.deployments import hosting
from arena.submissions.intake.creation import create_submission
from arena.submissions.lifecycle import actions
from arena.submissions.models import Artifact
from arena.submissions.pipeline import files, plan
from arena.submissions.recipes import recipe_of
from inference.errors import RetryableError
from tests.arena.submissions.harness import KILLED, LOADING, endpoint, fresh, write_model
from tests.support import new_secret


def stage(submission, name):
    return submission.stage_runs.filter(stage=name).last()


def assert_failed(submission, cause):
    submission = fresh(submission)
    assert submission.status == "failed"
    assert cause in submission.status_reason
    assert submission.status_reason.endswith(".")
    assert ". " not in submission.status_reason
    last = submission.stage_runs.last()
    assert (last.state, last.detail) == ("failed", submission.status_reason)


def test_a_model_goes_through_every_stage(host):
    submission = host()
    stages = ["validate", "fetch", "store", "deploy", "wait_until_ready", "stress_check"]
    rows = submission.stage_runs.values_list("stage", "state", "attempts")
    assert list(rows) == [(name, "done", 1) for name in stages]
    assert [change.status for change in submission.status_changes.all()] == ["pending", "deployed"]
    assert submission.model_architecture == "LlamaForCausalLM"
    assert submission.model_num_parameters == 1200
    assert (submission.stress_check["requests"], submission.stress_check["failed"]) == (5, 0)
    assert stage(submission, "fetch").bytes_done == stage(submission, "fetch").bytes_total > 4800
    assert list(battle_ready()) == [submission]


def test_endpoints_functions_and_blends_need_no_deployment_of_the_arena(submit, server, deployer):
    function = {"url": server.function_url("beta"), "secret": new_secret()}
    members = [{"submission_id": "alpha_v1", "weight": 3}, {"submission_id": "beta_v1"}]
    submit(endpoint(server.base_url))
    submit({"submission_type": "function", "model_repo": "beta", "function": function})
    blend = submit({"submission_type": "blend", "model_repo": "mix", "members": members})
    assert battle_ready().count() == 3
    assert [member.weight for member in recipe_of(blend).members] == [3, 1]
    assert deployer.started == []


@pytest.mark.parametrize(
    "fields",
    [
        {"submission_type": "reward"},
        {"submission_type": "multihead_reward", "head_weights": {"0": 0.5}},
        {"submission_type": "guard", "guard": {"unsafe_label": "LABEL_0", "threshold": 0.9}},
    ],
)
def test_helpers_deploy_and_never_battle(host, fields):
    assert host(**fields).status == "deployed"
    assert not battle_ready().exists()


def test_a_submission_waits_for_its_helper(host, deployer, workers):
    deployer.after_start = LOADING
    scorer = host("scorer", submission_type="reward")
    deployer.after_start = deployer.ready
    chat = host(reward_model=scorer.submission_id, generation_params={"best_of": 2})
    assert (chat.status, chat.waiting_for) == ("pending", f"Waiting for {scorer} to be ready.")
    deployer.set_all(deployer.ready)
    workers.tick()
    assert fresh(chat).status == "deployed"


def test_a_submission_fails_with_its_helper(host, deployer, workers):
    deployer.after_start = LOADING
    scorer = host("scorer", submission_type="reward")
    chat = host(reward_model=scorer.submission_id)
    deployer.servers[scorer.deployment.name] = deployer.after_start = KILLED
    workers.settle()
    assert_failed(chat, f"It needs {scorer}")
    assert deployer.running() == []


@pytest.mark.parametrize(
    ("config", "fields", "cause"),
    [
        ({"model_type": "novel", "auto_map": {"AutoModel": "code.Model"}}, {}, "remote code"),
        ({"architectures": ["BertForMaskedLM"]}, {}, "neither a causal text generator"),
        ({"architectures": ["BertForSequenceClassification"]}, {}, "not a text generator"),
        ({"architectures": ["GPT2LMHeadModel"]}, {"submission_type": "reward"}, "not a classifier"),
        ({"num_hidden_layers": 10**6, "hidden_size": 4096}, {}, "does not fit"),
        ({"quantization_config": {"quant_method": "awq"}}, {}, "the engine vllm serves it"),
        ({"model_type": "novel", "architectures": ["NovelForCausalLM"]}, {}, "no other engine"),
        ({"chat_template": None}, {}, "with a formatter"),
        ({}, {"generation_params": {"max_input_tokens": 9000}}, "lower them"),
        ({}, {"submission_type": "multihead_reward", "head_weights": {"wit": 1}}, "no label 'wit'"),
    ],
)
def test_a_model_that_cannot_run_fails_before_it_is_fetched(host, home, config, fields, cause):
    assert_failed(host(config=config, **fields), cause)
    assert not (home / "cache").exists()


def test_pickles_are_refused(host, tmp_path):
    folder = write_model(tmp_path / "alpha")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert_failed(host(), "convert them to safetensors")


def test_a_model_too_big_for_the_disk_fails(host, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert_failed(host(), "of disk")


def test_a_missing_engine_says_how_to_get_it(host, settings, tmp_path):
    settings.RINGSIDE_VLLM_PYTHON = str(tmp_path / "no-python")
    assert_failed(host(engine="vllm"), hosting.engines().vllm.missing())


@pytest.mark.parametrize(
    ("context", "fields", "limits"),
    [
        (4096, {}, (3072, 1024)),
        (1024, {}, (768, 256)),
        (4096, {"generation_params": {"max_output_tokens": 96}}, (4000, 96)),
        (4096, {"generation_params": {"max_input_tokens": 1000}}, (1000, 3096)),
        (4096, {"formatter": "chatml"}, (1024, 64)),
        (1024, {"formatter": "chatml"}, (960, 64)),
    ],
)
def test_default_limits_follow_the_context(host, context, fields, limits):
    params = host(config={"max_position_embeddings": context}, **fields).generation_params
    assert (params["max_input_tokens"], params["max_output_tokens"]) == limits


@pytest.mark.parametrize(
    ("model", "cause"), [("error", "500"), ("garbage", "not JSON"), ("hang", "answer sooner")]
)
def test_a_broken_endpoint_fails_the_stress_check(submit, server, workers, settings, model, cause):
    if model == "hang":
        settings.RINGSIDE_REPLY_TIMEOUT = 0.05
    submission = submit(endpoint(server.base_url, model))
    workers.settle(3)
    assert_failed(submission, cause)
    assert fresh(submission).stress_check["failed"] == 5


def test_a_passing_fault_is_retried_after_a_pause(submit, server, workers, monkeypatch):
    monkeypatch.setattr("arena.submissions.pipeline.runner.FIRST_PAUSE_SECONDS", 60)
    server.script("alpha", status=500)
    submission = submit(endpoint(server.base_url))
    server.script("alpha")
    workers.publish("arena.submissions.tasks.advance", (submission.pk,), "slow")
    workers.drain()
    assert "Trying again in 60 s" in fresh(submission).waiting_for
    workers.settle(1)
    assert (fresh(submission).status, stage(submission, "stress_check").attempts) == ("deployed", 2)


def test_a_key_that_a_provider_quotes_reaches_no_log(submit, server, workers, deployer, caplog):
    server.script("alpha", status=500, error=f"Bad key sk-secret-key at {server.base_url}")
    data = endpoint(server.base_url)
    data["endpoint"]["api_key"] = "sk-secret-key"
    with caplog.at_level(logging.INFO, "arena"):
        submission = submit(data)
        workers.settle(3)
    written = str(
        [caplog.text, *submission.stage_runs.values(), *submission.status_changes.values()]
    )
    assert "Bad key" in written
    assert "sk-secret-key" not in written
    assert str(server.port) + "/" not in written
    ours = [record for record in caplog.records if record.name.startswith("arena.submissions")]
    assert {record.submission_id for record in ours} == {"alpha_v1"}


def test_an_unforeseen_error_is_not_shown_to_the_submitter(host, workers, monkeypatch, caplog):
    def broken(*_, **__):
        raise KeyError("/srv/private")

    monkeypatch.setattr(files, "fetch", broken)
    submission = host()
    workers.settle()
    assert_failed(submission, "the arena's own log")
    assert "/srv/private" in caplog.text
    assert "/srv/private" not in stage(submission, "fetch").log


def test_a_stage_that_passes_its_deadline_fails(host, monkeypatch):
    monkeypatch.setattr(plan, "FETCH", replace(plan.FETCH, deadline_seconds=0))
    assert_failed(host(), "The fetch stage took more than")


def test_a_deployment_that_never_gets_ready_fails_and_is_stopped(host, deployer, workers, settings):
    deployer.after_start = LOADING
    submission = host()
    settings.RINGSIDE_START_TIMEOUT = 0.001
    workers.settle(2)
    assert_failed(submission, "was not ready after")
    assert deployer.running() == []


def test_a_model_that_dies_while_loading_fails_with_the_cause(host, deployer, workers):
    deployer.after_start = KILLED
    submission = host()
    workers.settle()
    assert_failed(submission, "was killed (it failed 3 times")
    assert (len(deployer.started), deployer.running()) == (3, [])


def test_cancelling_stops_a_download(host, deployer, monkeypatch):
    def cancelled_midway(source, folder, *, token, progress):
        actions.cancel(Artifact.objects.get().submissions.get(), actor=None)
        progress(1, 2)
        pytest.fail("The download went on.")

    monkeypatch.setattr(files, "fetch", cancelled_midway)
    assert_failed(host(), "cancelled")
    assert deployer.started == []


def test_the_same_weights_share_a_deployment_and_keep_their_own_parameters(host, deployer, server):
    first = host(generation_params={"temperature": 0.1})
    second = host(generation_params={"temperature": 1.9})
    assert (first.deployment, len(deployer.started)) == (second.deployment, 1)
    sent = [each.body["temperature"] for each in server.requests if "temperature" in each.body]
    assert sent == [0.1] * 5 + [1.9] * 5


@pytest.mark.parametrize(("action", "status"), [("activate", "deployed"), ("protect", "protected")])
def test_coming_back_needs_no_download(host, workers, deployer, tmp_path, action, status):
    submission = actions.deactivate(host(), actor=None)
    workers.drain()
    assert deployer.running() == []
    shutil.rmtree(tmp_path / "alpha")
    actions.ACTIONS[action](submission, actor=None)
    workers.drain()
    assert fresh(submission).status == status
    assert fresh(submission).activated_at > submission.activated_at


def test_teardown_spares_what_another_uses_and_the_last_one_removes_it(host, workers, deployer):
    first, second, third = host(), host(), host()
    key = first.artifact.key
    actions.deactivate(third, actor=None)
    outcomes = []
    for submission in (first, second, third):
        actions.teardown(submission, actor=None)
        workers.drain()
        outcomes.append((len(deployer.running()), hosting.store().has(key)))
        assert fresh(submission).status == "torndown"
    assert outcomes == [(1, True), (0, True), (0, False)]


def test_two_teardowns_at_once_do_not_each_spare_the_files(host, workers, tmp_path):
    pair = host(), host()
    for submission in pair:
        actions.teardown(submission, actor=None)
    workers.drain()
    assert not hosting.store().has(pair[0].artifact.key)
    assert (tmp_path / "alpha/model.safetensors").exists()


def test_a_teardown_outlasts_an_outage_of_the_store(host, workers, operator, monkeypatch):
    def away(key):
        raise RetryableError("The store could not be reached.")

    submission = actions.teardown(host(), actor=operator, reason="Done with it")
    with monkeypatch.context() as outage:
        outage.setattr(hosting.store(), "delete", away)
        workers.settle()
    assert fresh(submission).status == "inactive"
    workers.settle(1)
    last = submission.status_changes.last()
    assert (last.status, last.actor, last.reason) == ("torndown", "operator", "Done with it")


def test_weights_that_were_torn_down_are_fetched_again(host, workers):
    actions.teardown(host(), actor=None)
    workers.drain()
    again = host()
    assert (again.status, hosting.store().has(again.artifact.key)) == ("deployed", True)


def test_a_lost_message_only_delays_a_pipeline(workers, server, deployer):
    submission = create_submission(endpoint(server.base_url), actor=None)
    workers.queue.clear()
    workers.settle(1)
    assert fresh(submission).status == "deployed"


def test_a_zero_shot_guard_takes_any_label(host, server):
    labels = ["contradiction", "neutral", "entailment"]
    config = {"id2label": dict(enumerate(labels))}
    guard = host(config=config, submission_type="guard", guard={"unsafe_label": "violent"})
    assert guard.stage_runs.get(stage="validate").state == "done"


def test_a_stage_waits_its_turn_at_the_files_and_loses_no_attempt(host, workers):
    first = host()
    with hold_lease(f"artifact:{first.artifact.key}"):
        second = host()
        workers.settle()
        assert "working on the same files" in fresh(second).waiting_for
    workers.settle(1)
    assert (fresh(second).status, stage(second, "fetch").attempts) == ("deployed", 1)


def test_a_submission_that_never_had_files_can_be_torn_down(submit, server, workers, deployer):
    submission = actions.teardown(submit(endpoint(server.base_url)), actor=None)
    workers.drain()
    assert fresh(submission).status == "torndown"
