"""Studies of many solves: comparisons and sweeps."""
