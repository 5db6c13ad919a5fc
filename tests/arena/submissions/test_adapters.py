"""LoRA adapters from submission to teardown, on a scripted server and a hub on loopback."""

import shutil

import pytest

from arena.core.errors import Conflict, Forbidden
from arena.submissions.availability import battle_ready
from arena.submissions.deployments import capacity, hosting
from arena.submissions.intake.adapters import submit_adapter
from arena.submissions.lifecycle import actions
from arena.submissions.recipes import recipe_of
from inference.deployers.adapters import LoadInterrupted
from inference.errors import PermanentError, RetryableError
from tests.arena.submissions.harness import KILLED, LOADING, endpoint, fresh
from tests.inference.artifacts.conftest import COMMIT, hub
from tests.inference.artifacts.models import adapter_files, base_files, write_folder

__all__ = ["hub"]
pytestmark = pytest.mark.usefixtures("deployer")

BASE = {"model_repo": "owner/model"}
ADAPTER_BYTES = 4 * 4 * (32 + 64)


@pytest.fixture(autouse=True)
def base_on_the_hub(hub):
    hub.files = base_files()


@pytest.fixture
def tune(hub, submit):
    """`tune("wren")` puts an adapter on the hub as ada/wren, and submits it."""

    def run(name, files=None, *, actor=None, **fields):
        hub.others[f"ada/{name}"] = files or adapter_files()
        return submit({"model_repo": f"ada/{name}", **fields}, actor=actor)

    return run


@pytest.fixture
def loaded(deployer):
    return deployer.adapter_client.names


def name_of(submission):
    return recipe_of(fresh(submission)).server.model


def stored():
    return {path.name for path in hosting.store().root.glob("[!.]*")}


def test_adapters_join_their_running_base_which_is_stored_once(
    submit, tune, deployer, loaded, developer
):
    base, wren, lark = submit(BASE), tune("wren", actor=developer), tune("lark")
    assert list(battle_ready()) == [base, wren, lark]
    assert base.deployment == wren.deployment == lark.deployment
    assert len(deployer.started) == 1
    assert loaded == {name_of(wren), name_of(lark)}
    assert len(loaded | {name_of(base)}) == len(stored()) == 3


def test_the_api_names_an_adapters_pinned_base(tune, client, developer):
    client.force_login(developer)
    shown = client.get(f"/api/v1/submissions/{tune('wren')}/").json()
    assert (shown["base_model"], shown["base_revision"]) == ("owner/model", COMMIT)
    assert shown["model_architecture"] == "LlamaForCausalLM"


def test_an_adapters_page_names_its_base(tune, client):
    page = client.get(f"/submissions/{tune('wren')}/?tab=details").text
    assert all(text in page for text in ("LoRA adapter of owner/model", COMMIT))


def test_an_adapter_brings_its_base_and_the_last_one_takes_it_away(tune, workers, deployer, loaded):
    wren, lark = tune("wren"), tune("lark")
    actions.teardown(wren, actor=None)
    workers.drain()
    assert (fresh(wren).status, loaded) == ("torndown", {name_of(lark)})
    assert stored() == {lark.artifact.key, lark.artifact.base.key}
    actions.teardown(lark, actor=None)
    workers.settle(2)
    assert (fresh(lark).status, stored(), deployer.running()) == ("torndown", set(), [])


def test_an_inactive_adapter_keeps_its_bases_files_and_comes_back(
    submit, tune, workers, hub, loaded
):
    base, wren = submit(BASE), tune("wren")
    actions.deactivate(wren, actor=None)
    workers.drain()
    assert not loaded
    actions.teardown(base, actor=None)
    workers.settle(2)
    hub.status = 500
    actions.activate(wren, actor=None)
    workers.drain()
    assert (list(battle_ready()), loaded) == ([wren], {name_of(wren)})


def test_two_recipes_share_an_adapter_until_both_have_gone(tune, workers, loaded):
    first, second = tune("wren"), tune("wren", generation_params={"temperature": 0})
    actions.teardown(first, actor=None)
    workers.drain()
    assert (fresh(first).status, loaded) == ("torndown", {name_of(second)})
    assert second.artifact.key in stored()


def test_after_a_crash_adapters_are_loaded_before_they_battle(tune, workers, deployer, loaded):
    wren, battling = tune("wren"), []
    deployer.adapter_client.on_load = lambda name: battling.extend(battle_ready())
    deployer.set_all(KILLED)
    workers.settle(2)
    assert (battling, list(battle_ready()), loaded) == ([], [wren], {name_of(wren)})


def test_a_restart_that_nobody_saw_is_made_good(tune, workers, loaded):
    wren = tune("wren")
    loaded.clear()
    workers.tick()
    assert loaded == {name_of(wren)}


def test_an_adapters_missing_files_are_fetched_again(submit, tune, workers, loaded):
    base, wren = submit(BASE), tune("wren")
    hosting.store().delete(wren.artifact.key)
    loaded.clear()
    workers.settle(2)
    assert (list(battle_ready()), loaded) == ([base, wren], {name_of(wren)})


def failing(error):
    def on_load(name):
        raise error

    return on_load


def test_an_adapter_that_the_engine_refuses_fails_alone(tune, deployer):
    wren = tune("wren")
    deployer.adapter_client.on_load = failing(PermanentError("It holds no numbers."))
    lark = tune("lark")
    assert (lark.status, lark.status_reason) == ("failed", "It holds no numbers.")
    assert (list(battle_ready()), len(deployer.started)) == ([wren], 1)


def test_an_adapter_that_kills_its_server_gets_no_second_try(tune, deployer, workers):
    wren = tune("wren")
    harmless = name_of(wren)

    def on_load(name):
        if name != harmless:
            deployer.set_all(KILLED)
            raise LoadInterrupted("The server stopped while it loaded the adapter.")

    deployer.adapter_client.on_load = on_load
    lark = tune("lark")
    workers.settle(4)
    assert "stopped while it loaded" in fresh(lark).status_reason
    assert (list(battle_ready()), len(deployer.started)) == ([wren], 2)


def test_an_adapter_that_cannot_be_loaded_yet_sits_out_alone(submit, tune, deployer, workers):
    base, wren = submit(BASE), tune("wren")
    deployer.adapter_client.on_load = failing(RetryableError("S3 could not be reached."))
    deployer.set_all(KILLED)
    workers.settle(2)
    assert (list(battle_ready()), fresh(wren).status) == ([base], "deployed")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (adapter_files("owner/missing"), "base cannot be used: owner/missing was not found"),
        (adapter_files(revision="v9"), "no revision 'v9'"),
        (adapter_files("ada/wren"), "base cannot be used: This is an adapter"),
        (adapter_files(shape=(32, 32)), "not that layer's shape"),
        (adapter_files(rank=128), "rank is 128"),
        (adapter_files() | {"chat_template.jinja": b"Hi"}, "chat template differs"),
    ],
)
def test_a_bad_adapter_fails_before_anything_is_downloaded(tune, deployer, files, cause):
    wren = tune("wren", files)
    assert (wren.status, wren.artifact, stored(), deployer.started) == ("failed", None, set(), [])
    assert cause in wren.status_reason


def test_a_formatter_stands_in_for_an_adapters_own_template(tune):
    files = adapter_files() | {"chat_template.jinja": b"Hi"}
    assert tune("wren", files, formatter="vicuna").status == "deployed"


def test_a_running_gated_base_is_only_for_those_who_may_read_it(
    submit, tune, hub, developer, rival
):
    hub.gate_token = "hf_right"
    submit(BASE | {"hf_auth_token": "hf_right"}, actor=developer)
    refused = tune("wren", actor=rival)
    assert (refused.status, refused.artifact) == ("failed", None)
    assert "owner/model is gated" in refused.status_reason
    assert tune("wren", actor=rival, hf_auth_token="hf_right").status == "deployed"


def test_an_adapter_reserves_only_its_own_size_and_waits_for_that(submit, tune, settings, workers):
    submit(BASE)
    [base] = capacity.reservations()
    settings.RINGSIDE_MEMORY_BUDGET_GB = (base.memory_bytes + 1.5 * ADAPTER_BYTES) / 1e9
    hosting.engines.cache_clear()
    wren, lark = tune("wren"), tune("lark")
    assert [each.memory_bytes for each in capacity.reservations()[1:]] == [ADAPTER_BYTES]
    assert lark.waiting_for == "Waiting for memory beside its base."
    actions.deactivate(wren, actor=None)
    workers.settle(1)
    assert fresh(lark).status == "deployed"


def test_an_adapter_waits_while_its_base_holds_as_many_as_it_may(tune, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_ADAPTERS", 1)
    tune("wren")
    assert "adapters on its base" in tune("lark").waiting_for


def test_adapters_wait_together_for_their_base_to_load(tune, deployer, workers):
    deployer.after_start = LOADING
    wren, lark = tune("wren"), tune("lark")
    assert wren.status == lark.status == "pending"
    deployer.set_all(deployer.ready)
    workers.tick()
    assert list(battle_ready()) == [wren, lark]


@pytest.fixture
def trained(tmp_path):
    return write_folder(tmp_path / "trained", adapter_files("/a/copy/of/the/base"))


def test_a_trained_adapter_takes_the_recipe_and_the_deployment_of_its_base(
    submit, hub, trained, workers
):
    hub.gate_token = "hf_right"
    recipe = {"hf_auth_token": "hf_right", "formatter": "vicuna", "model_name": "Base"}
    base = submit(BASE | recipe | {"generation_params": {"temperature": 0.3}})
    adapter = submit_adapter(trained, base=base, actor=None)
    workers.drain()
    adapter = fresh(adapter)
    assert (adapter.status, adapter.deployment, adapter.model_name) == (
        "deployed",
        base.deployment,
        "",
    )
    assert (adapter.formatter, adapter.generation_params) == (
        base.formatter,
        base.generation_params,
    )


def test_a_trained_adapter_gets_no_copy_of_a_developers_token(
    submit, hub, trained, workers, developer
):
    hub.gate_token = "hf_right"
    base = submit(BASE | {"hf_auth_token": "hf_right"}, actor=developer)
    adapter = submit_adapter(trained, base=base, actor=None)
    workers.drain()
    assert (fresh(adapter).status, fresh(adapter).hf_auth_token.reveal()) == ("deployed", "")


def test_a_trained_adapter_keeps_its_own_operators_token(submit, hub, trained, workers, operator):
    hub.gate_token = "hf_right"
    base = submit(BASE | {"hf_auth_token": "hf_right"}, actor=operator)
    actions.teardown(base, actor=None)
    workers.settle(2)
    adapter = submit_adapter(trained, base=base, actor=operator)
    workers.drain()
    assert fresh(adapter).status == "deployed"


def test_a_trained_adapter_finds_a_base_whose_folder_has_gone(submit, trained, workers, tmp_path):
    base = submit({"model_repo": str(write_folder(tmp_path / "base", base_files()))})
    shutil.rmtree(tmp_path / "base")
    adapter = submit_adapter(trained, base=base, actor=None)
    workers.drain()
    assert (fresh(adapter).status, fresh(adapter).deployment) == ("deployed", base.deployment)


def test_a_trained_adapter_needs_an_operator_and_weights(submit, trained, developer, server):
    with pytest.raises(Forbidden):
        submit_adapter(trained, base=submit(BASE), actor=developer)
    with pytest.raises(Conflict, match="no safetensors weights"):
        submit_adapter(trained, base=submit(endpoint(server.base_url)), actor=None)
