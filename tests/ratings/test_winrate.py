import numpy as np
import pytest

from ratings.formats.alpaca import Annotation, read_annotations
from ratings.winrate import win_rate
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


def test_length_control_removes_a_judges_taste_for_length():
    rng = np.random.default_rng(0)
    gaps = rng.normal(200, 200, 4000).astype(int)
    wins = rng.random(len(gaps)) < 1 / (1 + np.exp(-gaps / 200))
    result = win_rate(judged(1 + wins, gaps))
    assert result.win_rate > 65
    assert result.length_controlled_win_rate == pytest.approx(50, abs=4)


def test_length_control_keeps_a_win_that_length_does_not_explain():
    result = win_rate(judged([2, 2, 2, 1] * 50, np.repeat(np.arange(50) * 9 - 100, 4)))
    assert result.length_controlled_win_rate == pytest.approx(75, abs=0.01)


def test_length_control_is_finite_when_length_decides_everything():
    result = win_rate(judged([1, 2] * 10, [-50, 50] * 10))
    assert result.length_controlled_win_rate == pytest.approx(50)
