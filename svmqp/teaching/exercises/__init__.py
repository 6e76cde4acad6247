"""Exercise sheets with worked solutions."""
