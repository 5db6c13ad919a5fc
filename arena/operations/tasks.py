from arena.core.jobs import job
from arena.operations.deployments import read_deployment_memory
from arena.operations.heartbeats import BEAT_SECONDS, record_heartbeat


@job(every_seconds=BEAT_SECONDS)
def quick_heartbeat() -> None:
    record_heartbeat("quick")
    read_deployment_memory()


@job(queue="slow", every_seconds=BEAT_SECONDS)
def slow_heartbeat() -> None:
    record_heartbeat("slow")
