"""Models that rate replies: rewards, guards and judges, and best-of-N on top of them."""
