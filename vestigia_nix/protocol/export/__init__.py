"""A model and its queries in the language of another verifier, so that a second tool can check a verdict."""
