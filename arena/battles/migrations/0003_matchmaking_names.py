import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("battles", "0002_starter_characters")]

    operations = [
        migrations.RemoveConstraint("pairinggains", "one_set_of_gains"),
        migrations.RenameModel("PairingGains", "StoredPairWeights"),
        migrations.AlterModelOptions("storedpairweights", {"verbose_name_plural": "pair weights"}),
        migrations.AddConstraint(
            "storedpairweights",
            models.CheckConstraint(condition=models.Q(id=1), name="one_set_of_pair_weights"),
        ),
        migrations.RenameField("battle", "deal", "draw"),
        migrations.RenameField("battle", "redealt", "redrawn"),
        migrations.AlterField(
            "battle",
            "draw",
            models.UUIDField(
                default=uuid.uuid4, help_text="Shared with the battles that drew this pair again."
            ),
        ),
        migrations.AlterField(
            "battle",
            "redrawn",
            models.BooleanField(default=False, help_text="Another battle shares its draw."),
        ),
        migrations.AlterField(
            "battle",
            "probability",
            models.FloatField(help_text="The chance that this pair had of being drawn."),
        ),
    ]
