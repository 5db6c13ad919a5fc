from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from ratings.formats.alpaca import Annotation, read_annotations
from ratings.winrate import win_rate, win_rates
from tests.support import public_data


def judged(preferences, gaps=None):
    gaps = [0] * len(preferences) if gaps is None else gaps
    pairs = zip(preferences, gaps, strict=True)
    return [Annotation("Hi", "x" * 1000, "x" * (1000 + gap), verdict) for verdict, gap in pairs]


def test_draws_are_half_and_failures_are_left_out():
    result = win_rate(judged([1, 2, 0, 1.5, None]))
    assert (result.win_rate, result.n_total, result.n_draws, result.n_failed) == (50, 4, 2, 1)
    assert result.standard_error == pytest.approx(20.412415)


def test_too_few_verdicts_give_no_figure():
    assert win_rate([]).win_rate is None
    assert win_rate(judged([2])).standard_error is None


def test_an_impossible_preference_is_refused():
    with pytest.raises(ValueError, match="between 1 and 2"):
        win_rate(judged([3]))


@pytest.mark.parametrize(
    ("name", "rate", "error", "counts"),
    [
        ("alpacaeval1-alpaca-7b", 26.459627329192543, 1.535711469748, (205, 584, 16)),
        ("alpacaeval1-claude-2", 91.35572139303484, 0.9897323784630048, (734, 69, 1)),
        ("alpacaeval2-alpaca-7b", 2.591450540223603, 0.4870855382635108, (17, 785, 3)),
    ],
)
def test_published_figures_are_reproduced(name, rate, error, counts):
    result = win_rate(read_annotations(public_data(f"{name}-annotations.json.gz")))
    assert (result.win_rate, result.standard_error) == pytest.approx((rate, error), abs=1e-9)
    assert (result.n_wins, result.n_wins_base, result.n_draws) == counts


def cohort(merits, taste=1.5, leans=(300, -300, 0, 150, -150), prompts=400, **fields):
    """A judge with that taste for length, and models that lean to long or short replies."""
    rng = np.random.default_rng(0)
    difficulty, models = rng.normal(0, 0.5, prompts), []
    for merit, lean in zip(merits, leans, strict=False):
        gaps = rng.normal(lean, 200, prompts).astype(int).clip(-999)
        scores = expit(merit + difficulty + taste * np.tanh(gaps / gaps.std()))
        items = enumerate(judged(1 + scores, gaps))
        models.append([replace(item, instruction=f"Task {n}", **fields) for n, item in items])
    return models


def controlled(models):
    return [each.length_controlled_win_rate for each in win_rates(models)]


def test_length_control_removes_a_judges_taste_for_length():
    models = cohort([0, 0, 0, 1])
    assert win_rate(models[0]).win_rate > 70
    assert controlled(models) == pytest.approx([50, 50, 50, 72], abs=1.5)


def test_cutting_short_the_losing_replies_earns_nothing_and_moves_nobody():
    *others, honest = cohort([0, 0, 0, 0, -1])
    gamed = [
        item if item.preference > 1.3 else replace(item, output_2="x", preference=1)
        for item in honest
    ]
    before, after = controlled([*others, honest]), controlled([*others, gamed])
    assert after[-1] <= before[-1]
    assert after[:-1] == pytest.approx(before[:-1], abs=2)


def test_length_control_is_near_the_published_rates():
    published = {
        "alpaca-7b": 5.88,
        "claude-2": 28.16,
        "gpt35_turbo_instruct": 17.73,
        "gpt4_gamed": 12.19,
        "jina-chat": 15.87,
        "phi-2-sft": 5.85,
        "vicuna-13b": 9.22,
        "wizardlm-13b": 9.83,
    }
    files = [public_data(f"alpacaeval2-{name}-annotations.json.gz") for name in published]
    rates = dict(zip(published, controlled(map(read_annotations, files)), strict=True))
    assert np.median([abs(rates[name] - published[name]) for name in published]) <= 3
    assert rates["gpt4_gamed"] < published["gpt4_gamed"]


def reworded(items):
    return [replace(item, instruction=f"Other {item.instruction}") for item in items]


@pytest.mark.parametrize(
    ("models", "reason"),
    [
        (lambda: cohort([0] * 3), "needs 4 models with the same judge, baseline and prompts"),
        (lambda: cohort([0]) * 4, "and has 1"),
        (lambda: cohort([0] * 3) + cohort([1], annotator="other"), "and has 3"),
        (lambda: cohort([0] * 3) + cohort([1], generator_1="other"), "and has 3"),
        (lambda: [*cohort([0] * 3), reworded(cohort([1])[0])], "and has 3"),
        (lambda: cohort([0] * 4, prompts=9), "at least 10 verdicts"),
        (lambda: cohort([0] * 4, output_1=""), "both replies"),
        (lambda: cohort([0] * 4, taste=40), "length all but decides"),
        (lambda: cohort([0] * 4, preference=2), "hardly vary"),
        (lambda: cohort([0] * 2, 0.5) + cohort([0] * 2, 2.5), "with one model fewer"),
    ],
)
def test_without_a_sound_fit_there_is_a_reason_and_no_figure(models, reason):
    result = win_rates(models())[0]
    assert result.length_controlled_win_rate is None
    assert reason in result.length_control_reason


@settings(max_examples=5)
@given(st.permutations(range(4)))
def test_the_order_of_models_and_prompts_does_not_matter(order):
    models = cohort([0, 1, -1, 0], prompts=20)
    shuffled = controlled([models[n][::-1] for n in order])
    assert shuffled == pytest.approx(np.array(controlled(models))[order])
