# The library, for use without flakes.
{
  pkgs ? import <nixpkgs> { },
}:
import ./nix/lib.nix { inherit pkgs; }
