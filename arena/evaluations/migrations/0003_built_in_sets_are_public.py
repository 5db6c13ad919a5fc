from django.db import migrations


def publish_built_in_sets(apps, schema_editor):
    """An upload cannot have such a name."""
    sets = apps.get_model("evaluations", "PromptSet").objects
    sets.filter(name__startswith="ringside-").update(public=True)


class Migration(migrations.Migration):
    dependencies = [("evaluations", "0002_public_sets")]

    operations = [migrations.RunPython(publish_built_in_sets, migrations.RunPython.noop)]
