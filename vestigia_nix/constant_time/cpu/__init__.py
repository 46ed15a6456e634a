"""The CPU that both instruments show the harness, and what becomes of code that they cannot run."""
