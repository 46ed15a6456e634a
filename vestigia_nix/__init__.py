"""Constant-time checks, protocol verification and nonce proofs as reproducible build checks."""
