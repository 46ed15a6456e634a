"""Changes a summary into an equivalent one that is easier to prove or to search."""
