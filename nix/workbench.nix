# The browser's workbench as a static site. `.server` is a program that serves it on loopback.
{
  pkgs,
  lib,
  project,
  toolchain,
}:
let
  root = toString ../.;
  # The protocol engine and the reports. An edit of another engine rebuilds nothing.
  wanted = lib.concatStringsSep "|" [
    "pyproject\\.toml"
    "workbench(/.*)?"
    "vestigia_nix(/[^/]+\\.py|/(protocol|report)(/.*)?)?"
    "examples(/wireguard(/[^/]+\\.vp)?)?"
  ];
  source = builtins.path {
    name = "workbench-source";
    path = ../.;
    filter =
      path: _: baseNameOf path != "__pycache__" && builtins.match wanted (lib.removePrefix "${root}/" path) != null;
  };

  libraries = toolchain.webLibraries (lib.importJSON ../workbench/libraries.json);
  site = pkgs.runCommand "vestigia-workbench-${project.version}" { passthru = { inherit server; }; } ''
    PYTHONPATH=${source}:${toolchain.pythonPath} ${toolchain.python} -BS -m workbench.build ${libraries} $out
  '';

  server = pkgs.writeShellScriptBin "vestigia-workbench" ''
    exec ${toolchain.python} -IS ${../workbench/serve.py} ${site} "$@"
  '';
in
site
