from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "arena.studies"

    def ready(self) -> None:
        from arena.evaluations.measures import MEASURES
        from arena.studies.making import measures, preparing

        MEASURES[preparing.REPLIES] = measures.Replies()
        MEASURES[preparing.VERDICTS] = measures.Verdicts()
