"""The numerical work behind `rate`."""
