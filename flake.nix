{
  description = "Constant-time checks, protocol verification and nonce proofs as reproducible build checks";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      systems = builtins.filter (system: nixpkgs.legacyPackages ? ${system}) [
        "x86_64-linux"
        "aarch64-linux"
      ];
      perSystem =
        outputs:
        nixpkgs.lib.genAttrs systems (
          system:
          outputs {
            inherit system;
            pkgs = nixpkgs.legacyPackages.${system};
            vestigia = self.lib.${system};
          }
        );
    in
    {
      lib = perSystem ({ pkgs, ... }: import ./nix/lib.nix { inherit pkgs; });

      checks = perSystem (
        { pkgs, vestigia, ... }:
        {
          probe = import ./etc/probe { inherit vestigia; };
          libsrtp = import ./examples/libsrtp { inherit pkgs vestigia; };
          wireguard = import ./examples/wireguard { inherit pkgs vestigia; };
          wireguard-nonces = vestigia.auditOf {
            name = "wireguard-nonces";
            checks = import ./examples/wireguard/nonces { inherit pkgs vestigia; };
          };
        }
      );
      hydraJobs = perSystem ({ system, vestigia, ... }: vestigia.hydraJobsOf self.checks.${system});

      packages = perSystem (
        { system, vestigia, ... }:
        {
          default = vestigia.package;
          inherit (vestigia) workbench plugin;
          taint-tool = vestigia.taintTool system;
        }
      );
      apps = perSystem (
        { vestigia, ... }:
        {
          default = {
            type = "app";
            program = nixpkgs.lib.getExe vestigia.package;
            meta = { inherit (vestigia.package.meta) description; };
          };
          workbench = {
            type = "app";
            program = nixpkgs.lib.getExe vestigia.workbench.server;
            meta.description = "Serves the protocol workbench on loopback";
          };
        }
      );
      devShells = perSystem ({ vestigia, ... }: { default = vestigia.devShell; });
      formatter = perSystem ({ vestigia, ... }: vestigia.formatter);

      overlays.default = final: _: {
        vestigiaLib = import ./nix/lib.nix { pkgs = final; };
        vestigia = final.vestigiaLib.package;
      };
      flakeModule = ./nix/flake-module.nix;
      templates = import ./examples;
    };
}
