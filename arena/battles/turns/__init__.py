"""One message and its two replies, from sending it to storing them."""
