import logging

from celery import beat
from kombu import Producer

from arena.cli.serving.supervisor import report_progress
from arena.core.broker import repair_broker
from arena.core.errors import cause_of

logger = logging.getLogger(__name__)


class Scheduler(beat.Scheduler):
    """Celery's plain scheduler, which keeps no file, made to recover from a broker's error."""

    _is_failing = False

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Producer | None = None) -> None:
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except beat.SchedulingError as error:
            if not self._is_failing:
                logger.error("Periodic jobs wait for the broker: %s", cause_of(error))
            self._is_failing = True
            # A connection that has failed once may fail for ever. The next job opens a new one.
            self.close()
            repair_broker()
        else:
            if self._is_failing:
                logger.warning("The broker works again.")
            self._is_failing = False
            report_progress()
