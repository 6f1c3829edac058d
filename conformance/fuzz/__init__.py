"""Searches for failing problems, shrinks them, and groups those with one cause."""
