{
  description = "The replay windows of libsrtp, proved never to accept a packet twice";

  inputs.vestigia.url = "vestigia-nix";
  inputs.nixpkgs.follows = "vestigia/nixpkgs";

  outputs =
    inputs:
    {
      checks = builtins.mapAttrs (system: vestigia: {
        default = import ./. {
          inherit vestigia;
          pkgs = inputs.nixpkgs.legacyPackages.${system};
        };
      }) inputs.vestigia.lib;
      packages = inputs.self.checks;
    };
}
