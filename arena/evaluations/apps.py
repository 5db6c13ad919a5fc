from django.apps import AppConfig


class EvaluationsConfig(AppConfig):
    name = "arena.evaluations"

    def ready(self) -> None:
        from arena.evaluations.running.plans import judge_and_baseline
        from arena.submissions.lifecycle.roster import spare_from_retirement

        spare_from_retirement(judge_and_baseline)
