from collections.abc import Sequence

from asgiref.sync import sync_to_async

from arena.evaluations.measures.base import Disturbed, Measure, Result, results_of
from arena.evaluations.models import Item, Run
from arena.evaluations.running.model_calls import ModelCalls
from arena.evaluations.running.traffic import latest_turn, other_work
from inference.measuring.profile import measure_batch, throughput_3p7s


class Profile(Measure):
    tolerated_failures = 0.0

    async def measure(self, calls: ModelCalls, item: Item) -> Result:
        assert calls.run.submission is not None
        assert item.batch_size is not None
        recipe = await calls.recipe(calls.run.submission)
        turn_before, was_busy = await _traffic()
        row = await measure_batch(recipe, item.batch_size, timeout_seconds=calls.timeout_seconds)
        turn_after, is_busy = await _traffic()
        if was_busy or is_busy or turn_after != turn_before:
            raise Disturbed({"row": row, "under_load": True})
        return {"row": row, "under_load": False}

    def summarise(self, run: Run, items: Sequence[Item]) -> Result:
        results = results_of(items)
        rows = [result["row"] for result in results]
        return {
            "latencies": rows,
            "throughput_3p7s": throughput_3p7s(rows),
            "peak_throughput": max((row["throughput"] for row in rows), default=None),
            "under_load": any(result["under_load"] for result in results),
        }

    def columns(self, summary: Result) -> Result:
        if summary["under_load"]:
            return {}
        return {name: summary[name] for name in ("latencies", "throughput_3p7s")}


@sync_to_async
def _traffic() -> tuple[int | None, bool]:
    return latest_turn(), bool(other_work())
