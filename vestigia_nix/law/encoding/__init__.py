"""Symbolic execution of the IR, which yields a summary of every run of the law."""
