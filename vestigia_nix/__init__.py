"""Constant-time checks, protocol verification and nonce proofs as reproducible build checks.

`check`, `verify` and `prove` are the Python interface; docs/python.md describes it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from vestigia_nix.errors import MissingTool, Refused, ToolFailure, VestigiaError

if TYPE_CHECKING:
    from vestigia_nix.api import check, prove, verify

__all__ = ["MissingTool", "Refused", "ToolFailure", "VestigiaError", "check", "prove", "verify"]


def __getattr__(name: str) -> object:
    """Imports the interface on first use, since the command and the browser's workbench have no need of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("vestigia_nix.api"), name)
