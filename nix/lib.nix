# The library, on the caller's nixpkgs. docs/nix.md is its manual.
{ pkgs }:
let
  call =
    file:
    let
      function = import file;
    in
    function (builtins.intersectAttrs (builtins.functionArgs function) (internal // public));

  internal = {
    inherit pkgs;
    inherit (pkgs) lib;
    project = (pkgs.lib.importTOML ../pyproject.toml).project;
    toolchain = call (if pkgs ? debian then ./toolchain/debian.nix else ./toolchain/nixpkgs.nix);
    arguments = call ./internal/arguments.nix;
    auditingStdenv = call ./internal/auditingStdenv.nix;
    compile = call ./internal/compile.nix;
    compilerOf = call ./internal/compilerOf.nix;
    gateOf = call ./internal/gateOf.nix;
    programs = call ./internal/programs.nix;
    runsOf = call ./internal/runsOf.nix;
    sourceTreeOf = call ./internal/sourceTreeOf.nix;
    stepOf = call ./internal/stepOf.nix;
    targets = call ./internal/targets.nix;
  };

  public = {
    harnessOf = call ./harnessOf.nix;
    traceOf = call ./traceOf.nix;
    diffOf = call ./diffOf.nix;
    checkOf = call ./checkOf.nix;
    matrixOf = call ./matrixOf.nix;
    verifyOf = call ./verifyOf.nix;
    auditOf = call ./auditOf.nix;
    hydraJobsOf = call ./hydraJobsOf.nix;

    package = internal.programs.whole;
    plugin = call ./plugin.nix;
    taintTool = call ./taintTool.nix;
    include = call ./include.nix;
    workbench = call ./workbench.nix;
    devShell = call ./devShell.nix;
    formatter = call ./formatter.nix;
    inherit (internal.toolchain) libsrtpSource wireguardSource;
  };
in
public
