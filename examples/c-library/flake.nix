{
  description = "A C library that is checked for constant time";

  inputs.vestigia.url = "vestigia-nix";

  outputs =
    inputs:
    let
      # Set this to true to see the check fail.
      plantFault = false;

      checkFor =
        vestigia:
        vestigia.checkOf {
          name = "tag-equal";
          harness = vestigia.harnessOf {
            name = "harness";
            # Headers that these include with quotes come along.
            sources = [
              ./harness.c
              ./src/tag.c
            ];
            # Use the flags of your release: the verdict holds for these alone.
            flags = [ "-O2" ] ++ (if plantFault then [ "-DRETURN_EARLY" ] else [ ]);
          };
          mustReach = [ "tag_equal" ];
        };

      perSystem = outputs: builtins.mapAttrs (_: outputs) inputs.vestigia.lib;
    in
    {
      checks = perSystem (vestigia: { default = checkFor vestigia; });
      packages = inputs.self.checks;
    };
}
