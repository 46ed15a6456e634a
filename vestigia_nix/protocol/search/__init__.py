"""The symbolic search, backwards from a violated query. It proposes attacks; only `replay` confirms them."""
