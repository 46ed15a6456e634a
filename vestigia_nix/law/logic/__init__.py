"""Bit-vector terms, and what evaluates, prints and solves them."""
