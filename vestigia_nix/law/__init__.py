"""Proves or refutes a law: front (C to IR), encoding (IR to a summary), rewriting, then proof and search."""
