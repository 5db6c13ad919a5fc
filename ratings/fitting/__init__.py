"""The numerical work behind `rate` and `win_rates`."""
