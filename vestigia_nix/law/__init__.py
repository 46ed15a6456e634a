"""Proves or refutes a law: front (C to IR), encoding (IR to a summary), then proof and search over logic."""
