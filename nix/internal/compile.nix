# Builds a harness from a source tree. harnessOf does so once, and matrixOf for each cell.
{
  pkgs,
  lib,
  arguments,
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
  targetOf =
    { targetPrefix, ... }:
    if targetPrefix == "" then targets.native else targets.parse (lib.removeSuffix "-" targetPrefix);
  # A cross compiler's command names its target too.
  command = if lib.isString cc then builtins.match "(.*-linux-gnu)-(.*)" cc else null;
  architecture =
    if target != null then
      targets.parse target
    else if lib.isDerivation cc then
      targetOf cc
    else if command != null then
      targets.parse (lib.head command)
    else
      targets.native;
  packages = targets.packages architecture;

  # A native compiler that nixpkgs has under a name also stands for that name's cross compiler.
  ccName =
    if lib.isString cc then
      builtins.replaceStrings [ "clang-" "gcc-" ] [ "clang_" "gcc" ] (if command == null then cc else lib.last command)
    else
      let
        major = lib.head (builtins.splitVersion cc.version);
      in
      lib.findFirst (each: pkgs.${each} or null == cc) "" [
        (if cc.isClang or false then "clang_${major}" else "gcc${major}")
        (if cc.isClang or false then "clang" else "gcc")
      ];
  compiler =
    if lib.isDerivation cc && targetOf cc == architecture then cc else packages.buildPackages.${ccName} or { };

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
assert demand (architecture != null) "`cc` compiles for neither x86_64 nor aarch64 Linux";
assert demand (cc == null || compiler ? targetPrefix)
  ''there is no compiler ${cc.name or cc} for ${architecture}; give its name in nixpkgs, such as "gcc" or "clang"'';
assert demand (architecture == targets.native || lib.isFunction buildInputs || !lib.any isNative inputs)
  "`buildInputs` are not for ${architecture}; write a function of its packages, such as (pkgs: [ pkgs.libsodium ])";
assert demand (!lib.any (flag: lib.isString flag && builtins.match "-m(arch|cpu|tune)=native" flag != null) flags)
  "with `=native` in `flags` the code would depend on the builder; name a CPU, as in -march=haswell";
pkgs.runCommandWith
  {
    name = label;
    stdenv = if cc == null then packages.stdenv else packages.overrideCC packages.stdenv compiler;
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
  # DWARF 4, because older valgrinds cannot read clang's DWARF 5.
  ''
    mkdir -p $out/bin $out/src
    $CC -O2 -c ${include}/vestigia.c -o "$TMPDIR/marks.o"
    cd $out/src
    ${tree.unpack}
    ${if hasCxx then "$CXX" else "$CC"} -gdwarf-4 -I${include} -idirafter ${toolchain.valgrindInclude} \
      ${arguments.shellWords (tree.includeFlags ++ lib.concatMap spellUnit tree.units)} "$TMPDIR/marks.o" \
      ${arguments.shellWords (flags ++ map spellLib libs)} -o $out/bin/${name}
  ''
