"""The WebSocket behind the battle page: JSON frames in, HTML fragments for htmx out."""
