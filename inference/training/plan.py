"""How long, how fast and in what order a job learns. A resumed job arrives at the same plan."""

import math
from dataclasses import dataclass
from random import Random

from inference.training.job import Kind, Options

LORA_RANK = 16
# A larger reward model learns through LoRA, which is then merged into it.
MOST_PARAMETERS_TRAINED_WHOLE = 100_000_000
# A larger model computes its activations twice, and so need not keep them.
MOST_PARAMETERS_KEEPING_ACTIVATIONS = 500_000_000
# A step's pairs go through the model in parts of at most this many tokens, or else one by one.
TOKENS_AT_ONCE = 512
# Few pairs are gone through again until about this many have been seen.
PAIRS_TO_SEE = 1000
MOST_EPOCHS = {"reward": 4, "dpo": 3}
# For a short run. A long one learns at down to a tenth of this.
HIGHEST_RATE_WHOLE, HIGHEST_RATE_LORA = 1.4e-4, 5e-4
SHORT_RUN_STEPS = 25


@dataclass(frozen=True)
class Plan:
    epochs: int
    learning_rate: float
    pairs_per_step: int
    pairs_at_once: int
    order: list[int]  # The index of each pair, through all epochs.

    @property
    def steps(self) -> int:
        return math.ceil(len(self.order) / self.pairs_per_step)

    def share_of_rate(self, step: int) -> float:
        """It rises over the first tenth of the steps, and then falls to nothing."""
        warmup = math.ceil(self.steps / 10)
        return min((step + 1) / warmup, (self.steps - step) / (self.steps - warmup + 1))


def trains_whole(kind: Kind, num_parameters: int) -> bool:
    return kind == "reward" and num_parameters <= MOST_PARAMETERS_TRAINED_WHOLE


def plan_for(kind: Kind, options: Options, *, pairs: int, longest: int, whole: bool) -> Plan:
    """`longest` is the most tokens in one prompt with one of its replies."""
    epochs = options.epochs or min(MOST_EPOCHS[kind], math.ceil(PAIRS_TO_SEE / pairs))
    per_step = 4 if pairs < 200 else 8 if pairs < 2000 else 16
    at_once = per_step
    while at_once > 1 and 2 * at_once * longest > TOKENS_AT_ONCE:
        at_once //= 2
    rng = Random(options.seed)
    order = [index for _ in range(epochs) for index in rng.sample(range(pairs), pairs)]
    slowing = min(1, max(0.1, math.sqrt(SHORT_RUN_STEPS * per_step / len(order))))
    rate = options.learning_rate or slowing * (HIGHEST_RATE_WHOLE if whole else HIGHEST_RATE_LORA)
    return Plan(epochs, float(f"{rate:.3g}"), per_step, at_once, order)
