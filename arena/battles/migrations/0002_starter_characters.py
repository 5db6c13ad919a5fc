"""A migration runs once, so a starter that an operator deletes stays deleted."""

from importlib.resources import files

import yaml
from django.db import migrations


def install_starters(apps, schema_editor):
    character = apps.get_model("battles", "Character")
    text = files("arena.battles.characters").joinpath("starters.yaml").read_text("utf-8")
    starters = [character(**fields, credit="Model-written") for fields in yaml.safe_load(text)]
    character.objects.bulk_create(starters, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("battles", "0001_initial")]
    operations = [migrations.RunPython(install_starters, migrations.RunPython.noop)]
