"""Exact solvers for wired arrays. They know nothing of networks or chips."""
