"""One module per verb, named after it.

Each has a function `command`, whose docstring is its help, and may have `SETTINGS` for `Typer.command`. A verb imports
its engine inside `command`, so that `--help` and the other verbs do not pay for it.
"""
