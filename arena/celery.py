"""The Celery application."""

import os

from celery import Celery
from kombu.transport.sqlalchemy import Transport as SQLTransport

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "arena.settings")

# Set on the class, because this transport hands its options to SQLAlchemy, which refuses it.
SQLTransport.polling_interval = 0.2

app = Celery("ringside")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
