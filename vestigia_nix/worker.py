"""The process in which a call of the Python interface does its work."""

import os
import pickle
from importlib import import_module

from vestigia_nix import tools
from vestigia_nix.delivery import deliver
from vestigia_nix.errors import Refused, VestigiaError, described


def main(descriptor: int) -> None:
    """The file holds the request, and then its answer: a report, or the error to raise."""
    tools.own_this_process()
    os.set_inheritable(descriptor, False)
    with os.fdopen(descriptor, "r+b") as channel:
        module, name, options = pickle.load(channel)
        channel.seek(0)
        channel.truncate()
        expect, out = options.pop("expect"), options.pop("out")
        answer: object
        try:
            answer = deliver(getattr(import_module(module), name), options, expect, out)
        except OSError as error:
            answer = Refused(described(error))
        except VestigiaError as error:
            answer = error
        pickle.dump(answer, channel)
