# A stdenv under which an unchanged build makes a harness: with these flags, the marks' header and line tables.
{
  pkgs,
  lib,
  arguments,
  include,
  toolchain,
}:
stdenv: flags:
let
  # The compiler wrapper puts these after the build's own flags, so the cell's level of optimisation wins.
  allFlags = [ "-gdwarf-4" "-I${include}" "-idirafter" toolchain.valgrindInclude ] ++ map arguments.text flags;
  hook = pkgs.writeTextDir "nix-support/setup-hook" ''
    export NIX_CFLAGS_COMPILE+=${lib.escapeShellArg " ${toString allFlags}"}
  '';

  # The sources stay in the output, where the line tables say they are, so that findings can quote them.
  keepSources = ''
    mkdir -p $out
    cp -r . $out/src
    export NIX_CFLAGS_COMPILE+=" -fdebug-prefix-map=$PWD=$out/src"
  '';

  forAudit =
    old:
    {
      nativeBuildInputs = old.nativeBuildInputs or [ ] ++ [ hook ];
      # A verdict belongs to the caller's flags, and these would change the code behind them.
      hardeningDisable = old.hardeningDisable or [ "all" ];
      dontStrip = true;
    }
    # With several outputs, a library's reference to `out` could close a cycle.
    // lib.optionalAttrs (old ? src && lib.length (old.outputs or [ "out" ]) == 1) {
      postPatch = "${toString old.postPatch or ""}\n${keepSources}";
    };
in
stdenv // { mkDerivation = attributes: (stdenv.mkDerivation attributes).overrideAttrs forAudit; }
