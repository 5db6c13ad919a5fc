from arena.core.jobs import job
from arena.training import outcomes
from arena.training.running.preparing import prepare_trainings
from arena.training.running.supervisor import sync_trainings


@job(queue="slow", every_seconds=5)
def prepare() -> None:
    prepare_trainings()


@job(every_seconds=2)
def sync() -> None:
    sync_trainings()


@job(every_seconds=60)
def discard_unused_models() -> None:
    outcomes.discard_unused_models()
