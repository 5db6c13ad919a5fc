# The fit holds several models × models matrices: about 8 GB at this size.
MAX_MODELS = 10_000
