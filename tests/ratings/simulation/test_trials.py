from statistics import median

from ratings.simulation import trials


def test_a_clearly_weaker_model_retires_early():
    runs = [trials.retirement_trial(below_bar=100, check_every=50, seed=n) for n in range(30)]
    assert median(run.ringside for run in runs) <= 150


def test_an_ordinary_interval_retires_a_level_model_more_often():
    runs = [trials.retirement_trial(below_bar=0, check_every=250, seed=n) for n in range(40)]
    assert sum(run.ringside is not None for run in runs) <= 2
    assert sum(run.ordinary_interval is not None for run in runs) > 2


def test_matchmaking_settles_a_newcomer_seven_times_sooner():
    uniform, by_gain = (
        sum(trials.votes_to_know_a_newcomer(max_share=cap, seed=n) for n in range(2))
        for cap in (0, 1)
    )
    assert uniform >= 7 * by_gain
