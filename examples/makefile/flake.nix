{
  description = "A library with its own Makefile and assembly, checked for constant time under each compiler and target";

  inputs.vestigia.url = "vestigia-nix";

  outputs =
    inputs:
    let
      # Set this to true to see the check fail.
      plantFault = false;

      checkFor =
        vestigia:
        vestigia.matrixOf {
          name = "swap";
          compilers = [ "gcc" "clang" ];
          flags = [ "-O2" "-Os" ];
          targets = [ "x86_64" "aarch64" ];
          # Leave out what you do not ship.
          exclude = [ { compiler = "clang"; flags = "-Os"; } ];

          # The cell's stdenv sets $CC, and gives it the cell's flags, line tables and the folder of vestigia.h.
          harness =
            cell:
            cell.stdenv.mkDerivation {
              name = "harness";
              # Only these, so that an edit of the flake builds nothing again.
              src = builtins.path {
                name = "source";
                path = ./.;
                filter = path: _: builtins.match ".*/(Makefile|(src|test)(/[^/]+)?)" path != null;
              };
              makeFlags = [
                "ARCH=${cell.target}"
                "MARKS=${vestigia.include}/vestigia.c"
              ] ++ (if plantFault then [ "CPPFLAGS=-DSKIP_IF_ZERO" ] else [ ]);
              buildFlags = [ "harness" ];
              installPhase = "install -Dt $out/bin harness";
              meta.mainProgram = "harness";
            };

          # A build that fell back to C would otherwise pass in the assembly's name.
          mustReach = cell: [ "swap_${cell.target}" ];
        };

      perSystem = outputs: builtins.mapAttrs (_: outputs) inputs.vestigia.lib;
    in
    {
      checks = perSystem (vestigia: { default = checkFor vestigia; });
      packages = inputs.self.checks;
    };
}
