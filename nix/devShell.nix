# For work on this project: `python -m vestigia_nix` runs the checkout.
{ pkgs, toolchain }:
pkgs.mkShell {
  packages = toolchain.development;
  hardeningDisable = [ "all" ];
}
