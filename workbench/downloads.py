"""The files that the page offers for a finished analysis."""

import io
import json
import re
from collections.abc import Callable
from string import Template
from zipfile import ZipFile

from vestigia_nix.protocol.export.proverif import export
from vestigia_nix.protocol.verify import Options
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.protocol import ProtocolReport

_FLAKE = Template("""\
{
  description = "Builds only if the protocol's queries hold";

  # With a Nix of your own, write the address of the vestigia-nix repository here.
  inputs.vestigia.url = "vestigia-nix";

  outputs = inputs: {
    checks = builtins.mapAttrs (_: vestigia: {
      default = vestigia.verifyOf {
        name = "$name";
        model = ./$name.vp;$options
      };
    }) inputs.vestigia.lib;
    packages = inputs.self.checks;
  };
}
""")


def _flake(report: ProtocolReport, text: str, options: Options) -> bytes:
    """A zip file. The model stays a file of its own, so none of its text becomes Nix."""
    name = "-".join(re.findall("[A-Za-z0-9_]+", report.subject.removesuffix(".vp")))[:100] or "model"
    archive = io.BytesIO()
    with ZipFile(archive, "w") as zipped:
        zipped.writestr(f"{name}/flake.nix", _FLAKE.substitute(name=name, options=_nix_options(options)))
        zipped.writestr(f"{name}/{name}.vp", text)
    return archive.getvalue()


def _nix_options(options: Options) -> str:
    """Those that differ from their defaults. Each is a number, a truth value or a word of ours."""
    lines = []
    for option, value in options._asdict().items():
        if value != Options._field_defaults[option]:
            camel_case = re.sub("_(.)", lambda found: found[1].upper(), option)
            lines.append(f"\n        {camel_case} = {json.dumps(value)};")
    return "".join(lines)


DOWNLOADS: dict[str, Callable[[ProtocolReport, str, Options], bytes]] = {
    "html": lambda report, text, options: render(report, Form.HTML),
    "json": lambda report, text, options: json.dumps(report.to_json(), indent=2).encode(),
    "proverif": lambda report, text, options: export(text, options).encode(),
    "flake": _flake,
}
