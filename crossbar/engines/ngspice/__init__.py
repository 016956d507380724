"""Netlists, and their simulation in ngspice through PySpice."""
