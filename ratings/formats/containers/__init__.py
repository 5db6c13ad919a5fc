"""CSV, JSON, Parquet and workbooks, plain or packed, as numbered records."""
