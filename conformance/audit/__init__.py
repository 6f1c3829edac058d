"""Scores the suite itself, and the peers' rules beside it, on kernels that are known to be wrong or right."""
