# The architectures that a harness can have, under the names that reports use.
{ pkgs, lib }:
let
  # `cross` is its name in pkgsCross, and `cpus` matches the first word of its systems and triples.
  table = {
    x86_64 = { cross = "gnu64"; cpus = "x86[_-]64|amd64"; };
    aarch64 = { cross = "aarch64-multiplatform"; cpus = "aarch64|arm64"; };
    i686 = { cross = "gnu32"; cpus = "i[36]86"; };
    arm = { cross = "armv7l-hf-multiplatform"; cpus = "arm|armhf|armv7[al]?"; };
    riscv64 = { cross = "riscv64"; cpus = "riscv64"; };
  };
  names = lib.attrNames table;
  matching =
    patternOf: text: lib.findFirst (name: builtins.match (patternOf table.${name}.cpus) text != null) null names;
in
rec {
  inherit names;

  # From a name, a Nix system or a target triple; null if it is none of ours.
  parse = matching (cpus: "(${cpus})((-[a-z]+)?-linux(-gnu|-gnueabihf)?|(-hf)?-multiplatform)?");

  native = parse pkgs.stdenv.hostPlatform.parsed.cpu.name;

  packages = target: if target == native then pkgs else pkgs.pkgsCross.${table.${target}.cross};

  # nixpkgs puts the target's triple into the name of whatever it cross-compiles.
  ofStoreName =
    name:
    let
      named = matching (cpus: ".*-(${cpus})-unknown-linux-.*") name;
    in
    if named == null then native else named;
}
