from django.db import migrations


def pack_again(apps, schema_editor):
    """A packed vote now holds its time and labels, and its category in lower case."""
    apps.get_model("leaderboard", "VoteBlock").objects.update(digest="", data=b"")


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0006_slices")]

    operations = [migrations.RunPython(pack_again, pack_again)]
