from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0001_initial")]

    operations = [
        migrations.RenameModel("Outlook", "RetirementRisk"),
        migrations.AlterField(
            "retirementrisk",
            "snapshot",
            models.ForeignKey("leaderboard.snapshot", models.CASCADE, related_name="risks"),
        ),
        migrations.AlterField(
            "retirementrisk",
            "submission",
            models.ForeignKey("submissions.submission", models.CASCADE, related_name="risks"),
        ),
    ]
