"""A whole arena in one zip file, which any supported database can be filled from."""
