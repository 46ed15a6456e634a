"""The checker: runs a concrete trace forwards. It shares the theory with the search, and nothing else."""
