import pytest

from inference.chat.recipes import Guard, Scorer
from inference.errors import ModelFailed
from inference.measuring.profile import BATCH_SIZES, measure_batch, throughput_3p7s
from inference.measuring.stress import StressCheck, stress_check
from inference.prompts.formatter import Formatter
from tests.inference.scripted import PATIENCE, address, served


def rows(means):
    pairs = zip(BATCH_SIZES, means, strict=True)
    return [{"batch_size": size, "latency_mean": mean} for size, mean in pairs]


def test_the_stress_figures_of_a_production_arena():
    latencies = (
        1.2069141864776611,
        0.8290004730224609,
        0.832282304763794,
        0.6690912246704102,
        0.6522197723388672,
    )
    summary = StressCheck(latencies).as_dict()
    percentiles = summary["percentiles"]
    assert list(percentiles) == ["5", *map(str, range(10, 100, 10)), "95", "99"]
    assert [summary["mean"], percentiles["5"], percentiles["90"], percentiles["99"]] == (
        pytest.approx(
            [0.8379015922546387, 0.6555940628051757, 1.0570614337921143, 1.1919289112091065],
            rel=1e-14,
        )
    )


def test_the_throughput_of_a_production_arena():
    assert throughput_3p7s(rows([2.5976, 3.6107, 4.5303, 5.0605, 7.0306])) == 0.86


@pytest.mark.parametrize("means", [[1, 1.5, 2, 2.5, 3], [4, 5, 6, 7, 8]])
def test_throughput_is_not_extrapolated(means):
    assert throughput_3p7s(rows(means)) is None


def test_noisy_latencies_use_the_first_crossing():
    assert throughput_3p7s(rows([2.7, 4.7, 3, 5, 6])) == round(2 / 3.7, 2)


async def test_a_stress_check_counts_failures_and_keeps_their_causes(server):
    check = await stress_check(served(server, "error"), timeout_seconds=PATIENCE)
    assert check.as_dict() == {"requests": 5, "failed": 5, "mean": None, "percentiles": {}}
    assert "500" in check.errors[0]


async def test_a_stress_check_warns_of_parameters_without_effect(server):
    server.script("model", rejects=["top_k", "stream_options"])
    check = await stress_check(served(server, params={"top_k": 20}), timeout_seconds=PATIENCE)
    assert check.failed == 0
    assert check.warnings == ("The endpoint refuses top_k, so requests leave it out.",)


@pytest.mark.parametrize(("helper", "failed"), [(Scorer, 0), (Guard, 5)])
async def test_a_helper_is_checked_at_its_own_job(server, helper, failed):
    assert (await stress_check(helper(address(server)), timeout_seconds=PATIENCE)).failed == failed


async def test_a_profile_sends_concurrent_prompts_that_share_no_beginning(server):
    active = []
    server.script(
        "model", respond=lambda _: active.append(server.active) or "a b c", tokens_per_second=5
    )
    recipe = served(server, formatter=Formatter(), dialect="transformers")
    row = await measure_batch(recipe, 3, timeout_seconds=PATIENCE)
    assert len({request.body["prompt"][:6] for request in server.requests}) == 6
    assert max(active) >= 3
    assert 0.6 <= row["latency_p50"] <= row["latency_p90"]
    assert 0 < row["throughput"] <= 3 / row["latency_mean"]


async def test_a_failed_request_fails_the_profile(server):
    with pytest.raises(ModelFailed):
        await measure_batch(served(server, "error"), 3, timeout_seconds=PATIENCE)
