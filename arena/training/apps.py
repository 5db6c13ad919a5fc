from django.apps import AppConfig


class TrainingConfig(AppConfig):
    name = "arena.training"

    def ready(self) -> None:
        from arena.submissions.deployments.capacity import reserve_beside_deployments
        from arena.training.room import reserved_by_trainings

        reserve_beside_deployments(reserved_by_trainings)
