from django.db import migrations

# Release 0.1.0 always sent a temperature. It sent the others unless they had these values.
NEUTRAL = {"top_p": 1, "min_p": 0, "top_k": 0, "presence_penalty": 0, "frequency_penalty": 0}


def keep_what_was_sent(apps, schema_editor):
    """`sent` gets the same values, so that a next version differs only where it says so."""
    endpoints = apps.get_model("submissions", "Submission").objects.filter(submission_type="endpoint")
    for row in endpoints:
        params = row.generation_params
        unsent = [name for name, neutral in NEUTRAL.items() if params.get(name) == neutral]
        chosen = row.sent.get("generation_params") or {}
        chosen |= {name: params[name] for name in ("temperature", "top_k") if name in params}
        row.sent["generation_params"] = {k: v for k, v in chosen.items() if k not in unsent}
        row.unsent_params = [*unsent, "repetition_penalty"]
        row.save(update_fields=["sent", "unsent_params"])


class Migration(migrations.Migration):
    dependencies = [("submissions", "0002_providers")]

    operations = [migrations.RunPython(keep_what_was_sent, migrations.RunPython.noop)]
