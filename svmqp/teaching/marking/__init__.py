"""Marking an answer against every optimum of its problem."""
