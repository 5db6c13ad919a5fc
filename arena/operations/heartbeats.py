"""Whether background jobs are running."""

from dataclasses import dataclass

from django.db.models import F
from django.db.models.functions import Now

from arena.core.database import write_transaction
from arena.core.jobs import QUEUES, Queue
from arena.operations.models import Heartbeat

BEAT_SECONDS = 5
SILENT_AFTER_SECONDS = 60


@dataclass(frozen=True)
class QueueHealth:
    queue: str
    seconds_since_job: float | None

    @property
    def is_working(self) -> bool:
        return self.seconds_since_job is not None and self.seconds_since_job < SILENT_AFTER_SECONDS


@write_transaction()
def record_heartbeat(queue: Queue) -> None:
    # The database's clock is the only one that all machines share.
    Heartbeat.objects.update_or_create(queue=queue, defaults={"seen_at": Now()})


def queue_health() -> list[QueueHealth]:
    ages = Heartbeat.objects.values_list("queue", Now() - F("seen_at"))
    seconds = {queue: age.total_seconds() for queue, age in ages}
    return [QueueHealth(queue, seconds.get(queue)) for queue in QUEUES]
