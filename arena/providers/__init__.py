"""Saved providers: an address, a key and a monthly budget that many submissions share."""
