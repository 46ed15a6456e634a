# Hydra jobs for an attribute set of checks: the `.hydra` form of each gate, and an aggregate named `all`.
{
  pkgs,
  lib,
  arguments,
}:
checks:
let
  demand = arguments.demandOf "hydraJobsOf" { };
  jobs = lib.mapAttrs (_: check: check.hydra or check) checks;
in
assert demand (lib.isAttrs checks && !lib.isDerivation checks && checks != { })
  "give a non-empty attribute set of checks, such as self.checks.x86_64-linux";
assert demand (!checks ? all) "the name `all` is the aggregate's; rename that check";
jobs
// {
  all =
    pkgs.runCommand "all"
      {
        _hydraAggregate = true;
        __structuredAttrs = false; # Hydra reads `constituents` from the derivation's environment.
        constituents = lib.attrValues jobs;
      }
      ''
        mkdir -p $out/nix-support
        echo $constituents >$out/nix-support/hydra-aggregate-constituents
        touch $out/nix-support/hydra-build-products
        for job in $constituents; do
          if [ -e $job/nix-support/failed ]; then touch $out/nix-support/failed; fi
        done
      '';
}
