"""The battle page, and the page that stands in for it while models deploy."""
