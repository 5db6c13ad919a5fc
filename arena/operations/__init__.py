"""Running an arena: the dashboard, health, metrics and backups."""
