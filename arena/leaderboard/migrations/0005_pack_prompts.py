from django.db import migrations


def pack_again(apps, schema_editor):
    """A packed vote now holds its prompt. The next tick packs blank blocks from the votes."""
    apps.get_model("leaderboard", "VoteBlock").objects.update(digest="", data=b"")


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0004_long_histories")]

    operations = [migrations.RunPython(pack_again, pack_again)]
