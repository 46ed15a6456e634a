"""A static site that verifies protocols in the browser. docs/workbench.md is its manual."""
