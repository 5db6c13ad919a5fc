from django.db import migrations

WITHDRAWN = {
    "length_controlled_win_rate": None,
    "length_control_reason": "Length control is fitted again when the next such run ends.",
}


def withdraw(apps, schema_editor):
    """These rates were fitted to one model alone, which could raise its own by cutting replies."""
    runs = apps.get_model("evaluations", "Run").objects
    for key, result in list(runs.filter(kind="win_rate").values_list("pk", "result")):
        if result and result.get("length_controlled_win_rate") is not None:
            runs.filter(pk=key).update(result=result | WITHDRAWN)


class Migration(migrations.Migration):
    dependencies = [("evaluations", "0003_built_in_sets_are_public")]

    operations = [migrations.RunPython(withdraw, migrations.RunPython.noop)]
