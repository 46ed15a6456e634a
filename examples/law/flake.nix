{
  description = "A nonce counter that is proved never to repeat";

  inputs.vestigia.url = "vestigia-nix";

  outputs =
    inputs:
    let
      # Set this to true to see a counterexample.
      plantFault = false;

      checkFor =
        vestigia:
        vestigia.verifyOf {
          name = "nonces-are-unique";
          law = ./law.c;
          sources = [ ./counter.c ];
          flags = if plantFault then [ "-DWRAP_AROUND" ] else [ ];
        };

      perSystem = outputs: builtins.mapAttrs (_: outputs) inputs.vestigia.lib;
    in
    {
      checks = perSystem (vestigia: { default = checkFor vestigia; });
      packages = inputs.self.checks;
    };
}
