"""The one runner. A run advances in turns, and all that it has done is in the database."""

import asyncio
import logging
import time
from collections import deque
from datetime import timedelta
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db.models import F, Max
from django.utils import timezone

from arena.core.database import write_transaction
from arena.core.encryption import UnreadableSecret
from arena.core.leases import Claim, hold_lease
from arena.evaluations.measures import MEASURES
from arena.evaluations.measures.base import Disturbed, Unmeasurable
from arena.evaluations.models import OPEN, Item, Kind, Run, State
from arena.evaluations.running import traffic
from arena.evaluations.running.model_calls import ModelCalls
from arena.evaluations.running.runs import REPEAT_AFTER, end_runs, finish_run
from arena.evaluations.running.scheduling import due_runs, missing_model, opens_the_gate
from inference.errors import ModelError, OverBudget, PromptTooLong, RequestRejected
from inference.scoring.judges import UnreadableVerdict
from inference.validation import storable

logger = logging.getLogger(__name__)

LEASE = "evaluations"
WATCH_SECONDS = 0.25
# After this long, a turn takes on no new item, so that a more urgent run can go next.
TURN_SECONDS = 60.0
# A turn on a busy arena is short and narrow.
BUSY_TURN_SECONDS = 30.0
BUSY_CONCURRENCY = 2
MAX_FAULTS_PER_ITEM = 3
MAX_SETBACKS = 6
FIRST_REST = timedelta(seconds=5)
# Asking again would give the same.
_FINAL_FAULTS = (PromptTooLong, RequestRejected, UnreadableVerdict, Unmeasurable)


def work() -> None:
    """Advances runs, one at a time in the whole arena, until none can go on."""
    if not Run.objects.filter(state__in=OPEN).exists() or _next_run() is None:
        return
    with hold_lease(LEASE) as claim:
        while claim and not claim.lost.is_set() and (run := _next_run()):
            try:
                _advance(run, claim)
            except Exception:
                # One run that always breaks must not keep the others from their turn.
                logger.exception("Evaluation %s broke", run.pk)
                _set_back(run, "The arena had a fault; its log has the cause.")


def _next_run() -> Run | None:
    busy = traffic.other_work()
    paused = Run.objects.filter(state=State.QUEUED, detail__in=traffic.PAUSES)
    if not busy and paused.exists():
        with write_transaction():
            paused.update(detail="")
    for run in due_runs():
        is_paused = busy and (traffic.is_loading_a_model() or not _cannot_wait(run))
        if not (obstacle := missing_model(run) or (busy if is_paused else "")):
            return run
        # A turn under way says for itself why it stopped.
        if run.state == State.QUEUED and run.detail != obstacle:
            _update(run, detail=obstacle)
    return None


def _cannot_wait(run: Run) -> bool:
    """Any run's progress counts, or a long queue would keep a busy arena loaded all the time."""
    latest = Run.objects.filter(completed__gt=0).aggregate(at=Max("progress_at"))["at"]
    waited = (timezone.now() - max(run.progress_at, latest or run.progress_at)).total_seconds()
    return waited > settings.RINGSIDE_EVALUATION_PATIENCE or opens_the_gate(run)


def _advance(run: Run, claim: Claim) -> None:
    try:
        turn = _Turn(run, ModelCalls(run), claim)
    except (ModelError, UnreadableSecret) as error:
        return _set_back(run, str(error))
    _update(run, state=State.RUNNING, detail="")
    async_to_sync(turn.take)()
    if not run.items.filter(done=False).exists():
        return finish_run(run)
    if turn.fault and not turn.successes:
        return _set_back(run, turn.fault)
    retry_at = timezone.now() + FIRST_REST if turn.fault else None
    return _update(run, state=State.QUEUED, setbacks=0, retry_at=retry_at, error=turn.fault)


def _set_back(run: Run, fault: str) -> None:
    _update(
        run,
        state=State.QUEUED,
        detail="A model failed to answer. It will be tried again shortly.",
        error=storable(fault),
        setbacks=run.setbacks + 1,
        retry_at=timezone.now() + FIRST_REST * 2**run.setbacks,
    )
    if run.setbacks + 1 >= MAX_SETBACKS:
        with write_transaction():
            row = Run.objects.filter(pk=run.pk)
            end_runs(row, State.FAILED, "A model kept failing.", repeat_after=REPEAT_AFTER)


@write_transaction()
def _update(run: Run, **columns: Any) -> None:
    Run.objects.filter(pk=run.pk, state__in=OPEN).update(**columns)


class _Turn:
    def __init__(self, run: Run, calls: ModelCalls, claim: Claim) -> None:
        self.successes = 0
        self.fault = ""
        self._run, self._calls, self._claim = run, calls, claim
        self._measure = MEASURES[run.kind]
        left = run.items.filter(done=False).select_related("prompt")
        self._items = deque(left.order_by("faults", "pk"))
        self._faults_in_a_row = 0
        # A run that lost its last turns to other work sees this one through.
        self._insists = _cannot_wait(run)
        width, seconds = settings.RINGSIDE_EVALUATION_CONCURRENCY, TURN_SECONDS
        if self._insists and traffic.other_work():
            width, seconds = min(width, BUSY_CONCURRENCY), BUSY_TURN_SECONDS
        self._width = 1 if run.kind == Kind.PROFILE else width
        self._ends_at = time.monotonic() + seconds

    async def take(self) -> None:
        async with asyncio.TaskGroup() as group:
            working = {group.create_task(self._work()) for _ in range(self._width)}
            while working and not await sync_to_async(self._must_stop)():
                _, working = await asyncio.wait(working, timeout=WATCH_SECONDS)
            # Hanging up makes a server drop the request, which frees it for the voters.
            for task in working:
                task.cancel()

    def _must_stop(self) -> bool:
        if self._claim.lost.is_set() or not Run.objects.filter(pk=self._run.pk, state__in=OPEN):
            return True
        if not traffic.other_work():
            return False
        if self._insists and self._width > BUSY_CONCURRENCY:
            return True  # Its next turn starts at once, and is narrow.
        return not self._insists or traffic.is_loading_a_model()

    async def _work(self) -> None:
        while self._items and self._faults_in_a_row < self._width:
            await self._settle(self._items.popleft())
            if time.monotonic() > self._ends_at:
                return

    async def _settle(self, item: Item) -> None:
        try:
            result = await self._measure.measure(self._calls, item)
        except Disturbed as disturbed:
            if not self._insists:
                self._items.clear()
                return
            await _save(item, done=True, result=disturbed.result)
        except OverBudget:  # No fault of the item. The run waits for the money.
            self._items.clear()
        except _FINAL_FAULTS as error:
            await _save(item, done=True, error=self._describe(error))
        except (ModelError, UnreadableSecret) as error:
            self.fault, faults = self._describe(error), item.faults + 1
            self._faults_in_a_row += 1
            await _save(item, done=faults >= MAX_FAULTS_PER_ITEM, faults=faults, error=self.fault)
        else:
            self.successes, self._faults_in_a_row = self.successes + 1, 0
            await _save(item, done=True, result=result, error="")

    def _describe(self, error: Exception) -> str:
        # A server's refusal may quote what it was sent, which here is a voter's text.
        if self._run.kind == Kind.AGREEMENT and not isinstance(
            error, Unmeasurable | UnreadableVerdict
        ):
            return "The judge did not answer."
        return storable(str(error))


@sync_to_async
def _save(item: Item, *, done: bool, **columns: Any) -> None:
    """The filter keeps a worker that lost its lease from saving an item a second time."""
    with write_transaction():
        if Item.objects.filter(pk=item.pk, done=False).update(done=done, **columns) and done:
            run = Run.objects.filter(pk=item.run_id)
            run.update(completed=F("completed") + 1, progress_at=timezone.now())
