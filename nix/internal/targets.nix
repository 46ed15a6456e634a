# The architectures that a harness can have, under the names that reports use.
{ pkgs, lib }:
let
  cross = {
    x86_64 = "gnu64";
    aarch64 = "aarch64-multiplatform";
  };
in
rec {
  native = pkgs.stdenv.hostPlatform.parsed.cpu.name;

  # From a name, a Nix system or a target triple; null if it is none of ours.
  parse =
    name:
    let
      matches = pattern: builtins.match "(${pattern})((-[a-z]+)?-linux(-gnu)?|-multiplatform)?" name != null;
    in
    if matches "x86[_-]64|amd64" then
      "x86_64"
    else if matches "aarch64|arm64" then
      "aarch64"
    else
      null;

  packages = target: if target == native then pkgs else pkgs.pkgsCross.${cross.${target}};

  # nixpkgs puts the target's triple into the name of whatever it cross-compiles.
  ofStoreName = name: lib.findFirst (cpu: lib.hasInfix "-${cpu}-unknown-linux-" name) native (lib.attrNames cross);
}
