# Builds a harness from a source tree. harnessOf does so once, and matrixOf for each cell.
{
  pkgs,
  lib,
  arguments,
  compilerOf,
  include,
  targets,
  toolchain,
}:
{
  demand,
  tree,
  name,
  label ? name,
  flags ? [ ],
  buildInputs ? [ ],
  libs ? [ ],
  cc ? null,
  target ? null,
  meta ? { },
}:
let
  inherit (compilerOf { inherit demand flags cc target; }) architecture packages stdenv;

  inputs = if lib.isFunction buildInputs then buildInputs packages else buildInputs;
  isNative = input: input.stdenv.hostPlatform.parsed.cpu.name or null == targets.native;

  isCxx = unit: builtins.match ".*\\.(cc|cpp|cxx|C)" unit != null;
  hasCxx = lib.any isCxx tree.units;
  # The C++ driver would take C files for C++.
  spellUnit = unit: if hasCxx && lib.hasSuffix ".c" unit then [ "-xc" unit "-xnone" ] else [ unit ];
  spellLib =
    library: if lib.isString library && builtins.match "-.*|.*/.*" library == null then "-l${library}" else library;
in
assert demand (tree.units != [ ]) "`sources` has no C, C++ or assembly file";
assert demand (architecture == targets.native || lib.isFunction buildInputs || !lib.any isNative inputs)
  "`buildInputs` are not for ${architecture}; write a function of its packages, such as (pkgs: [ pkgs.libsodium ])";
pkgs.runCommandWith
  {
    name = label;
    inherit stdenv;
    derivationArgs = {
      buildInputs = inputs;
      # A verdict belongs to the caller's flags, and these would change the code behind them.
      hardeningDisable = [ "all" ];
      meta = meta // {
        mainProgram = name;
      };
    };
  }
  # The sources stay in the output, where the line tables say they are, so that findings can quote them.
  # DWARF 4, so that the harness also runs under an older memcheck, which cannot read clang's DWARF 5.
  ''
    mkdir -p $out/bin $out/src
    $CC -O2 -c ${include}/vestigia.c -o "$TMPDIR/marks.o"
    cd $out/src
    ${tree.unpack}
    ${if hasCxx then "$CXX" else "$CC"} -gdwarf-4 -I${include} -idirafter ${toolchain.valgrindInclude} \
      ${arguments.shellWords (tree.includeFlags ++ lib.concatMap spellUnit tree.units)} "$TMPDIR/marks.o" \
      ${arguments.shellWords (flags ++ map spellLib libs)} -o $out/bin/${name}
  ''
