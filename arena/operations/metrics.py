"""The whole arena's state as Prometheus gauges. Every web process reports the same values."""

from collections.abc import Iterator, Mapping

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from arena.leaderboard.standings import latest_snapshot
from arena.operations.deployments import list_deployments
from arena.operations.overview import current_overview
from arena.submissions.models import DeploymentState

_COUNTS = {
    "models_ready": "Submissions that can battle now.",
    "models_at_risk": "Running models below the bar.",
    "live_turns": "Turns whose replies are arriving.",
    "votes_last_hour": "Votes cast in the last hour.",
    "votes_awaiting_rating": "Changes to votes that the leaderboard has not taken in.",
    "open_evaluations": "Evaluation runs that are queued or running.",
    "open_reports": "Reported replies that await an operator.",
    "flagged_voters": "Flagged voters who await an operator.",
}


class ArenaCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        overview, deployments = current_overview(), list_deployments()
        for name, meaning in _COUNTS.items():
            yield GaugeMetricFamily(f"ringside_{name}", meaning, getattr(overview, name))
        yield _labelled("submissions", "Submissions.", "status", overview.submissions)
        working = {each.queue: each.is_working for each in overview.queues}
        yield _labelled("queue_working", "Whether a job ran in the last minute.", "queue", working)
        states = [each.state for each in deployments]
        counts = {state: states.count(state) for state in DeploymentState.values}
        del counts[DeploymentState.STOPPED]
        # Alerts and dashboards hold these two names.
        yield _labelled("servers", "Deployments.", "state", counts)
        memory = {each.name: each.resident_bytes for each in deployments if each.resident_bytes}
        yield _labelled("server_memory_bytes", "Resident memory.", "server", memory)
        if snapshot := latest_snapshot():
            yield GaugeMetricFamily("ringside_rated_votes", "Votes rated.", snapshot.num_battles)
            yield GaugeMetricFamily("ringside_rating_seconds", "The last fit.", snapshot.seconds)


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"ringside_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
