from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations


def mark_open_sign_ups(apps: Apps, _: object) -> None:
    """The audit log says who signed up with no invitation.

    It does not say whether a provider let them in, but such an account is vouched for anyway.
    """
    entries = apps.get_model("core", "AuditEntry").objects.filter(action="sign up", detail="")
    users = apps.get_model(settings.AUTH_USER_MODEL).objects
    users.filter(username__in=entries.values("target")).update(from_open_sign_up=True)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_open_sign_up"), ("core", "0001_initial")]

    operations = [migrations.RunPython(mark_open_sign_ups, migrations.RunPython.noop)]
