"""What every page and route passes through."""
