# For flake-parts: makes the library, on that system's `pkgs`, the argument `vestigia` of `perSystem`.
{
  perSystem =
    { pkgs, ... }:
    {
      _module.args.vestigia = import ./lib.nix { inherit pkgs; };
    };
}
