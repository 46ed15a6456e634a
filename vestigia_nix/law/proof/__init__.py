"""Finds invariants, and checks the obligations that make them a proof."""
