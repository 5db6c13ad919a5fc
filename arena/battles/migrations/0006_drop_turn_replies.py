from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("battles", "0005_move_replies")]

    operations = [
        migrations.RemoveField("turn", "reply_a"),
        migrations.RemoveField("turn", "reply_b"),
    ]
