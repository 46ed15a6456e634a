"""Looks for a run that fails, or that reaches an assertion."""
