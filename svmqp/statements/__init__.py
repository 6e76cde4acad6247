"""A formulation's statement in CVXPY, and the ways in which it is read."""
