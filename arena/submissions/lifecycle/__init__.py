"""A submission's changes of status, and who hears of them."""
