"""CSV, JSON and Parquet, plain or packed, as numbered records."""
