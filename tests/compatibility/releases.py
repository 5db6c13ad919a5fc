from pathlib import Path

RELEASES = Path(__file__).parent / "recorded"
SECRET_KEY = "the key of the recorded arenas, which guards nothing"

_LISTS = """submissions votes voters reports characters leaderboard accounts audit imports
    evaluations evaluations/prompt-sets evaluations/1/results providers keys studies trainings"""


def answers_of(site):
    """What the API says of everything that does not change with time alone."""
    lists = {f"{name}/": site.everything(f"{name}/") for name in _LISTS.split()}
    for study in lists["studies/"]:  # Each start has another port.
        study["link"] = study["link"].removeprefix(site.url)
    for submission in lists["submissions/"]:
        for part in ("events", "logs"):
            route = f"submissions/{submission['submission_id']}/{part}/"
            lists[route] = site.everything(route)
    return lists | {route: site.api("GET", route) for route in ("policy/", "evaluations/settings/")}


def read_chats():
    """Runs inside a site. Gives each turn's replies, and each conversation's system text."""
    from arena.battles.models import Conversation, Turn

    replies = [
        (turn.pk, *((turn.reply(side).text, turn.reply(side).submission_id) for side in "ab"))
        for turn in Turn.objects.with_replies()
    ]
    return replies, set(Conversation.objects.values_list("system_text", "greeting"))


def read_every_row():
    """Runs inside a site. Gives each table's row count, and every secret in the clear."""
    from django.apps import apps

    from arena.core.encryption import Secret

    models = apps.get_models(include_auto_created=True)
    tables = {model._meta.db_table: list(model._base_manager.values_list()) for model in models}
    values = [value for rows in tables.values() for row in rows for value in row]
    secrets = {value.reveal() for value in values if isinstance(value, Secret)}
    return {name: len(rows) for name, rows in tables.items()}, secrets
