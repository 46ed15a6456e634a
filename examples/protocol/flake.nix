{
  description = "A protocol whose model is verified";

  inputs.vestigia.url = "vestigia-nix";

  outputs =
    inputs:
    let
      # Set this to true to see the attack on a client that does not know the server's key beforehand.
      plantFault = false;
      unguarded = builtins.replaceStrings [ "[server_key]" ] [ "server_key" ] (builtins.readFile ./exchange.vp);

      checkFor =
        vestigia:
        vestigia.verifyOf {
          name = "exchange";
          model = if plantFault then builtins.toFile "exchange.vp" unguarded else ./exchange.vp;
        };

      perSystem = outputs: builtins.mapAttrs (_: outputs) inputs.vestigia.lib;
    in
    {
      checks = perSystem (vestigia: { default = checkFor vestigia; });
      packages = inputs.self.checks;
    };
}
