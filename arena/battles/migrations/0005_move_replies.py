"""Data alone: PostgreSQL cannot alter a table in the transaction that changed its rows."""

import re

from django.db import migrations

TURNS_AT_ONCE = 200
PLACEHOLDER = re.compile(r"\{\{(char|user)\}\}", re.IGNORECASE | re.ASCII)


def move_replies(apps, schema_editor):
    Reply = apps.get_model("battles", "Reply")
    turns = apps.get_model("battles", "Turn").objects.filter(state="complete").order_by("pk")
    rows = turns.values(
        "pk", "created_at", "reply_a", "reply_b", "battle__submission_a", "battle__submission_b"
    )
    after = 0
    while batch := list(rows.filter(pk__gt=after)[:TURNS_AT_ONCE]):
        Reply.objects.bulk_create(
            Reply(
                turn_id=turn["pk"],
                side=side,
                submission_id=turn[f"battle__submission_{side}"],
                text=turn[f"reply_{side}"],
                created_at=turn["created_at"],
            )
            for turn in batch
            for side in "ab"
        )
        after = batch[-1]["pk"]


def keep_personas(apps, schema_editor):
    """Until now each turn read the character afresh, so this is what the next would have got."""
    for character in apps.get_model("battles", "Character").objects.iterator(TURNS_AT_ONCE):
        names = {"char": character.name, "user": "User"}
        memory, prompt, greeting = (
            PLACEHOLDER.sub(lambda found, names=names: names[found[1].lower()], text)
            for text in (character.memory, character.example_dialogue, character.first_message)
        )
        named = "" if character.name == "Assistant" else f"You are {character.name}."
        character.conversations.filter(erased_at=None).update(
            system_text="\n\n".join(filter(None, (named, memory, prompt))),
            persona={
                "memory": memory,
                "prompt": prompt,
                "bot_name": character.name,
                "user_name": "User",
            },
            greeting=greeting,
        )


class Migration(migrations.Migration):
    dependencies = [("battles", "0004_replies")]

    operations = [migrations.RunPython(move_replies), migrations.RunPython(keep_personas)]
