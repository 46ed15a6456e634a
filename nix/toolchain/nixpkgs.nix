# Where the tools come from, for those who have nixpkgs. debian.nix has the same attributes.
{
  pkgs,
  lib,
  project,
  targets,
}:
let
  # The requirements in pyproject.toml have the same names in nixpkgs.
  nameOf = requirement: lib.head (builtins.match "([A-Za-z0-9_-]+).*" requirement);
  pythonWith = requirements: pkgs.python3.withPackages (python: map (each: python.${nameOf each}) requirements);
  bin = package: "${lib.getBin package}/bin";
in
{
  python = pkgs.python3.interpreter;
  pythonPath = "${pythonWith project.dependencies}/${pkgs.python3.sitePackages}";

  path = {
    constant_time = map bin [
      pkgs.binutils-unwrapped
      pkgs.qemu-user
      pkgs.valgrind-light
    ];
    law = [ (bin pkgs.clang) ];
    protocol = [ ];
  };
  # The compiler wrapper reads this at each call, and its -fwrapv would hide signed overflow from a law.
  environment.NIX_HARDENING_ENABLE = "";

  qemuInclude = "${pkgs.qemu-user}/include";
  valgrindInclude = "${lib.getDev pkgs.valgrind-light}/include";

  # The variables with which each instrument runs a harness of another architecture.
  guest = target: rec {
    differential = lib.optionalAttrs (target != targets.native) { "VESTIGIA_SYSROOT_${lib.toUpper target}" = "/"; };
    taint = lib.optionalAttrs (target != targets.native) (
      differential
      // {
        "VESTIGIA_VALGRIND_LIB_${lib.toUpper target}" = "${(targets.packages target).valgrind-light}/libexec/valgrind";
      }
    );
  };

  wireguardSource = pkgs.runCommand "wireguard-source" { } ''
    mkdir $out
    tar -xf ${pkgs.linuxKernel.kernels.linux_6_12.src} -C $out \
      --strip-components=4 --wildcards '*/drivers/net/wireguard/*'
  '';

  ruff = lib.getExe pkgs.ruff;
  development = [
    (pythonWith (project.dependencies ++ [ "hypothesis" "jsonschema" "mypy" "pytest" "pytest-xdist" ]))
    pkgs.clang
    pkgs.glib
    pkgs.pkg-config
    pkgs.qemu-user
    pkgs.ruff
    pkgs.valgrind-light
  ];
}
