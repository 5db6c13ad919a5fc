from arena.core.jobs import job
from arena.evaluations.running import runner, scheduling
from arena.evaluations.topics import label_topics


@job(every_seconds=5)
def plan_runs() -> None:
    scheduling.plan_runs()


@job(queue="slow", every_seconds=3)
def work() -> None:
    runner.work()


@job(queue="slow", every_seconds=10)
def sort_by_topic() -> None:
    label_topics()
