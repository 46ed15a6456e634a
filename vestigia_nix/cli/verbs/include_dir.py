from vestigia_nix.files import INCLUDE_DIR

SETTINGS = {"rich_help_panel": "Set-up"}


def command() -> None:
    """Print the folder that holds the C files for harnesses and laws.

    Example: cc -g -I"$(vestigia include-dir)" harness.c "$(vestigia include-dir)/vestigia.c"
    """
    print(INCLUDE_DIR)
