"""What every app stands on: transactions, refusals, leases, limits, secrets and the policy."""
