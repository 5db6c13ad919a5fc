"""Each view parses, authorises, calls a service and renders."""
