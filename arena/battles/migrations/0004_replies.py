import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('battles', '0003_matchmaking_names'),
        ('submissions', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='conversation',
            name='greeting',
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name='conversation',
            name='persona',
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name='conversation',
            name='system_text',
            field=models.TextField(blank=True),
        ),
        migrations.CreateModel(
            name='Reply',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('side', models.CharField(choices=[('a', 'A'), ('b', 'B')], max_length=1)),
                ('text', models.TextField(blank=True)),
                ('reasoning', models.TextField(blank=True)),
                ('finish_reason', models.CharField(blank=True, choices=[('stop', 'Stop'), ('length', 'Length'), ('tool_calls', 'Tool Calls')], max_length=20)),
                ('input_tokens', models.PositiveBigIntegerField(blank=True, null=True)),
                ('output_tokens', models.PositiveBigIntegerField(blank=True, null=True)),
                ('cost_usd', models.FloatField(blank=True, help_text='As the provider reported it.', null=True)),
                ('first_token_seconds', models.FloatField(blank=True, null=True)),
                ('total_seconds', models.FloatField(blank=True, null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('member', models.ForeignKey(blank=True, help_text='The member that wrote it, if the submission is a blend.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='submissions.submission')),
                ('submission', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='battle_replies', to='submissions.submission')),
                ('turn', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='replies', to='battles.turn')),
            ],
            options={
                'verbose_name_plural': 'replies',
                'constraints': [models.UniqueConstraint(fields=('turn', 'side'), name='one_reply_a_side'), models.CheckConstraint(condition=models.Q(('turn__isnull', False), models.Q(('reasoning', ''), ('text', '')), _connector='OR'), name='no_text_without_its_turn')],
            },
        ),
    ]
