"""Win rates as if both replies were equally long.

A taste for length belongs to the judge, so it is fitted once over several models:

    logit(score) = θ[model] + γ[prompt] + φ·tanh(length difference / its deviation for that model)

A model that cuts short the replies that would lose anyway makes every loss look like the judge's
bias. So φ is first fitted for each model, and the median of those then holds for all.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from ratings.arrays import Floats, Integers
from ratings.fitting.bradley_terry import maximise
from ratings.fitting.parallel import blas_threads

MIN_MODELS = 4
MIN_VERDICTS = 10
PROMPT_PRECISION = 0.2  # A penalty of 0.1·Σγ².
# These only keep θ and φ finite where a model never wins, or length decides everything.
MODEL_PRECISION = 1e-3
LENGTH_PRECISION = 1e-2
# AlpacaEval's judge has a φ of 1.6. At 3.7, among models told to be terse or wordy, the rates
# were 20 points off.
MAX_LENGTH_EFFECT = 3.0
MAX_SWING = 10.0  # Points by which leaving one model out of the median may move a rate.


class Verdicts(NamedTuple):
    """One model's: each score from 0 to 1, and its reply's length less the baseline's."""

    prompts: tuple[Hashable, ...]
    scores: tuple[float, ...]
    gaps: tuple[int, ...]


class Controlled(NamedTuple):
    """A rate in percent, or else the reason why there is none."""

    rate: float | None
    reason: str | None = None


def control_length(models: Sequence[Verdicts]) -> list[Controlled]:
    """For models that share a judge and a baseline. The same verdicts twice count as one model."""
    few = Controlled(None, f"Length control needs at least {MIN_VERDICTS} verdicts.")
    results = {each: few for each in models if len(each.scores) < MIN_VERDICTS}
    for cohort in _by_prompts([each for each in dict.fromkeys(models) if each not in results]):
        results |= zip(cohort, _control(cohort), strict=True)
    return [results[each] for each in models]


def _by_prompts(models: list[Verdicts]) -> list[list[Verdicts]]:
    """A model joins the first cohort whose largest member has most of its prompts."""
    cohorts: dict[frozenset[Hashable], list[Verdicts]] = {}
    for model in sorted(models, key=lambda each: -len(each.prompts)):
        prompts = frozenset(model.prompts)
        shared = (each for each in cohorts if 2 * len(each & prompts) > len(prompts))
        cohorts.setdefault(next(shared, prompts), []).append(model)
    return list(cohorts.values())


def _control(cohort: list[Verdicts]) -> list[Controlled]:
    size = len(cohort)
    if size < MIN_MODELS:
        needed = f"{MIN_MODELS} models with the same judge, baseline and prompts"
        return [Controlled(None, f"Length control needs {needed}, and has {size}.")] * size
    data = _Data.of(cohort)
    # A model whose verdicts or lengths never vary says nothing about the judge.
    telling = [np.ptp(each.scores) > 0 and np.ptp(each.gaps) > 0 for each in cohort]
    effects = (
        sorted(data.fit(None)[size : 2 * size][telling]) if data.length.any() else [0.0] * size
    )
    if len(effects) < MIN_MODELS - 1:
        return [
            Controlled(None, "Length control is unstable: verdicts or lengths hardly vary.")
        ] * size
    # The lower of two middle values, since cutting replies short can only raise φ.
    effect = median_low(effects)
    if abs(effect) > MAX_LENGTH_EFFECT:
        return [
            Controlled(None, "Length control is unstable: length all but decides the verdicts.")
        ] * size
    rates = data.rates(effect)
    others = {median_low(effects[1:]), median_low(effects[:-1])}
    swings = np.max([np.abs(data.rates(other) - rates) for other in others], axis=0)
    unstable = "Length control is unstable: with one model fewer, it moves by {:.0f} points."
    return [
        Controlled(rate) if swing <= MAX_SWING else Controlled(None, unstable.format(swing))
        for rate, swing in zip(rates.tolist(), swings, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class _Data:
    """A row for each verdict. The estimates are the models' θ, their φ, then the prompts' γ."""

    model: Integers
    prompt: Integers
    score: Floats
    length: Floats
    num_models: int
    num_prompts: int

    @classmethod
    def of(cls, cohort: list[Verdicts]) -> "_Data":
        places: dict[Hashable, int] = {}
        prompt = [places.setdefault(key, len(places)) for each in cohort for key in each.prompts]
        lengths = [np.tanh(each.gaps / np.maximum(np.std(each.gaps, ddof=1), 1)) for each in cohort]
        return cls(
            model=np.repeat(np.arange(len(cohort)), [len(each.scores) for each in cohort]),
            prompt=np.array(prompt),
            score=np.concatenate([each.scores for each in cohort]),
            length=np.concatenate(lengths),
            num_models=len(cohort),
            num_prompts=len(places),
        )

    def rates(self, effect: float) -> Floats:
        theta, _, gamma = np.split(self.fit(effect), [self.num_models, 2 * self.num_models])
        return 100 * expit(np.add.outer(theta, gamma)).mean(axis=1)

    def fit(self, effect: float | None) -> Floats:
        """With that φ for all, or else with one for each model."""
        size, width, rows = self.num_models, self.num_prompts, np.arange(len(self.model))
        offset = (effect or 0) * self.length
        values = np.r_[np.ones(len(rows)), self.length * (effect is None)]
        cells = np.r_[rows, rows], np.r_[self.model, size + self.model]
        by_model = csr_array((values, cells), shape=(len(rows), 2 * size))
        by_prompt = csr_array((np.ones(len(rows)), (rows, self.prompt)))
        precision = np.repeat([MODEL_PRECISION, LENGTH_PRECISION], size)

        def margins(estimates: Floats) -> Floats:
            return by_model @ estimates[:-width] + by_prompt @ estimates[-width:]

        def newton_step(estimates: Floats) -> tuple[Floats, float]:
            chances = expit(margins(estimates) + offset)
            residuals, weights = self.score - chances, chances * (1 - chances)
            weighted = by_model.T * weights
            gradient = by_model.T @ residuals - precision * estimates[:-width]
            information = (weighted @ by_model).toarray() + np.diag(precision)
            # The prompts' own block is diagonal, so they are eliminated first.
            pull = by_prompt.T @ residuals - PROMPT_PRECISION * estimates[-width:]
            own = by_prompt.T @ weights + PROMPT_PRECISION
            cross = (weighted @ by_prompt).toarray()
            reduced = information - (cross / own) @ cross.T
            shared = np.linalg.solve(reduced, gradient - cross @ (pull / own))
            step = np.r_[shared, (pull - shared @ cross) / own]
            return step, float(np.abs(margins(step)).max())

        with blas_threads(size):
            return maximise(np.zeros(2 * size + width), newton_step)
