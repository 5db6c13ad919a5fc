"""Today's models, fitted to their own votes and to the summary of the past."""

from dataclasses import dataclass, replace

import numpy as np

from ratings.arrays import Flags, Floats
from ratings.battles import STYLE_FEATURES, Battles
from ratings.fitting.bradley_terry import ELO_PER_LOGIT, ground, maximise, solve
from ratings.fitting.intervals import invert
from ratings.fitting.parallel import blas_threads
from ratings.fitting.tally import without_idle_models
from ratings.history.present import Present
from ratings.history.summary import Summary
from ratings.rating import reference_models, style_weights
from ratings.table import Row, Table


@dataclass(frozen=True, eq=False)
class QuickFit:
    """`table` holds the current models alone, and `rows` places them among the past ones too.

    `drift` is the most that a full fit would now move a past model, in Elo.
    """

    table: Table
    rows: tuple[Row, ...]
    drift: float


def refit(summary: Summary, battles: Battles) -> QuickFit | None:
    """`battles` are all the votes, old and new, among the summary's models and any newcomers.

    None where only a full fit will do, as when newcomers have met nobody but each other.
    """
    battles = without_idle_models(battles)
    summary = summary.with_newcomers(tuple(m for m in battles.models if m not in summary.models))
    present = Present(battles, summary.models, summary.records, summary.dropped)
    if not present.is_connected:
        return None
    with blas_threads(len(summary.models)):
        try:
            estimates = _maximise(summary, present)
            covariances = covariances_at(summary, present, estimates)
        except (np.linalg.LinAlgError, ArithmeticError):
            # So many votes were taken back that the summary no longer describes the rest.
            return None
    size = len(summary.models)
    past = summary.past_strengths + summary.past_response @ (estimates - summary.estimates)
    ratings = np.r_[estimates[:size], past] * ELO_PER_LOGIT
    origin = _reference(summary, present) if summary.anchor is None else [summary.anchor]
    ratings += summary.level - ratings[origin].mean()
    table = Table(
        models=summary.models,
        ratings=ratings[:size],
        groups=np.zeros(size, int),
        provisional=present.num_battles < summary.min_battles,
        wins=present.outcomes.wins,
        ties=present.outcomes.ties,
        covariance=covariances[0],
        clustered_covariance=covariances[1],
        prompt_covariance=covariances[2],
        style_weights=style_weights(estimates[size:], summary.style_scale),
        dropped_features=tuple(STYLE_FEATURES[feature] for feature in summary.dropped),
        against_current=summary.against_current,
        past_records=summary.records,
    )
    drift = float(np.abs(ratings[size:] - summary.past_ratings).max(initial=0))
    return QuickFit(table, tuple(_among_the_past(row, summary) for row in table.rows), drift)


def covariances_at(summary: Summary, present: Present, estimates: Floats) -> Floats:
    """(3, models, models) in Elo²: plain, by voter and by prompt."""
    size = len(summary.models)
    information = present.derivatives(estimates)[1]
    scatters = summary.scatters + present.scatters(estimates, information)
    inverse = invert(ground(information + summary.information, np.zeros(size, int)))
    own = np.eye(size, len(estimates))
    if summary.against_current:
        settled = present.num_battles >= summary.min_battles
        origin = own[reference_models(np.zeros(size, int), settled)].mean(axis=0)
    else:
        origin = np.vstack([own, summary.past_response])[_reference(summary, present)].mean(axis=0)
    influence = ELO_PER_LOGIT * (own - origin) @ inverse
    # Added in this way, the variance of the mean leaves that of every gap as it is.
    level = (summary.level_variances[:, :, None] + summary.level_variances[:, None, :]) / 2
    return influence @ scatters @ influence.T + level


def _maximise(summary: Summary, present: Present) -> Floats:
    size = len(summary.models)

    def newton_step(estimates: Floats) -> tuple[Floats, float]:
        gradient, information = present.derivatives(estimates)
        gradient += summary.gradient - summary.information @ (estimates - summary.estimates)
        step = solve(ground(information + summary.information, np.zeros(size, int)), gradient)
        return step, float(np.ptp(step[:size]) + np.abs(step[size:]).sum())

    return maximise(summary.estimates, newton_step)


def _reference(summary: Summary, present: Present) -> Flags:
    """Which of the current, then the past models average the level."""
    settled = np.r_[present.num_battles >= summary.min_battles, summary.past_settled]
    return reference_models(np.zeros(len(settled), int), settled)


def _among_the_past(row: Row, summary: Summary) -> Row:
    lower = summary.past_ratings - summary.past_margins
    upper = summary.past_ratings + summary.past_margins
    return replace(
        row,
        group=summary.group,
        rank=row.rank + int((lower >= row.elo_lower).sum()),
        rank_best=row.rank_best + int((lower > row.elo_upper).sum()),
        rank_worst=row.rank_worst + int((upper >= row.elo_lower).sum()),
    )
