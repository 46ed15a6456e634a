{
  description = "Source that looks constant-time, and the compilers and flags under which it is not";

  inputs.vestigia.url = "vestigia-nix";

  outputs =
    inputs:
    let
      # Each `expect` pins the cells that leak with gcc 12 and clang 19. Leave it out to demand that none does.
      checksFor = vestigia: rec {
        mask = vestigia.matrixOf {
          name = "mask";
          sources = [ ./mask.c ];
          compilers = [ "gcc" "clang" ];
          flags = [ "-O0" "-Os" ];
          seeds = 2;
          expect = cell: if cell.compiler == "clang" && cell.flags == "-Os" then "fail" else "pass";
        };
        division = vestigia.matrixOf {
          name = "division";
          sources = [ ./division.c ];
          compilers = [ "gcc" ];
          flags = [ "-O2" "-Os" ];
          targets = [ "x86_64" "aarch64" ];
          seeds = 2;
          expect = cell: if cell.flags == "-Os" then [ { kind = "operand"; function = "bucket_of"; } ] else "pass";
        };
        default = vestigia.auditOf {
          name = "compilers";
          checks = { inherit mask division; };
        };
      };
    in
    {
      checks = builtins.mapAttrs (_: checksFor) inputs.vestigia.lib;
      packages = inputs.self.checks;
    };
}
