from arena.core.jobs import job
from arena.operations.heartbeats import BEAT_SECONDS, record_heartbeat
from arena.operations.servers import read_server_memory


@job(every_seconds=BEAT_SECONDS)
def quick_heartbeat() -> None:
    record_heartbeat("quick")
    read_server_memory()


@job(queue="slow", every_seconds=BEAT_SECONDS)
def slow_heartbeat() -> None:
    record_heartbeat("slow")
