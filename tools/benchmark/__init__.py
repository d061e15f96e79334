"""Measures snapfs beside its peers. tools/bench starts it."""
