"""Progress and checkpoints. The Trainer's own checkpoints are pickles, so it writes none."""

import math
import time
from collections import defaultdict
from statistics import fmean
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from transformers import TrainerCallback

from inference.engines.transformers.decoding.threads import ThreadGovernor
from inference.errors import PermanentError
from inference.training.job import Job, Progress
from inference.training.plan import Plan

LOSSES_SHOWN = 100
# A healthy loss starts near 1 and falls.
DIVERGED_LOSS = 100


def diverged(plan: Plan) -> PermanentError:
    return PermanentError(
        f"The loss diverged; train again with a learning rate below {plan.learning_rate / 10:g}."
    )


class Recorder(TrainerCallback):
    """Counts steps across restarts, where the Trainer counts each run's from nothing."""

    def __init__(
        self,
        job: Job,
        plan: Plan,
        optimizer: torch.optim.Optimizer,
        governor: ThreadGovernor,
        checkpoint_seconds: float,
    ) -> None:
        self._job, self._plan, self._optimizer, self._governor = job, plan, optimizer, governor
        self._parameters = optimizer.param_groups[0]["params"]
        self._checkpoint_seconds, self._saved_at = checkpoint_seconds, time.monotonic()
        self._recent: list[float] = []
        self.progress = self._restore() or Progress(total_steps=plan.steps)
        self.report(phase="training", resumed_from=self.progress.step)

    def report(self, **changes: Any) -> None:
        self.progress = self.progress.model_copy(update=changes)
        self._job.write(self.progress)

    def on_substep_end(self, *_: Any, **__: Any) -> None:
        self._governor.adjust()

    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" not in logs:
            return
        if not logs["loss"] < DIVERGED_LOSS:  # NaN too.
            raise diverged(self._plan)
        self._recent.append(logs["loss"])
        step, losses = self.progress.step + 1, self.progress.losses
        if step % math.ceil(self._plan.steps / LOSSES_SHOWN) == 0 or step == self._plan.steps:
            losses, self._recent = (*losses, (step, fmean(self._recent))), []
        self.report(step=step, losses=losses)
        if time.monotonic() - self._saved_at >= self._checkpoint_seconds:
            self._save()
        self._governor.adjust()

    def _save(self) -> None:
        tensors: dict[str, torch.Tensor] = {}
        for index, parameter in enumerate(self._parameters):
            state = {"weight": parameter.detach(), **self._optimizer.state.get(parameter, {})}
            tensors |= {f"{index}.{name}": value.contiguous() for name, value in state.items()}
        unfinished = self._job.unfinished_checkpoint
        save_file(tensors, unfinished, {"progress": self.progress.model_dump_json()})
        unfinished.replace(self._job.checkpoint)
        self._saved_at = time.monotonic()

    def _restore(self) -> Progress | None:
        """A checkpoint that a power cut has damaged counts as none."""
        states: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        try:
            with safe_open(self._job.checkpoint, "pt") as file:
                progress = Progress.model_validate_json(file.metadata()["progress"])
                for key in file.keys():  # noqa: SIM118
                    index, name = key.split(".")
                    states[int(index)][name] = file.get_tensor(key).clone()
        except (FileNotFoundError, SafetensorError):
            return None
        with torch.no_grad():
            for number, parameter in enumerate(self._parameters):
                parameter.copy_(states[number].pop("weight"))
        moments = {number: state for number, state in states.items() if state}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        return progress
