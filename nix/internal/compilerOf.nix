# Chooses the compiler for a target: yields the target's name, its packages, and a stdenv with that compiler.
{
  pkgs,
  lib,
  targets,
}:
{
  demand,
  flags,
  cc,
  target,
}:
let
  targetOf =
    { targetPrefix, ... }:
    if targetPrefix == "" then targets.native else targets.parse (lib.removeSuffix "-" targetPrefix);
  # A cross compiler's command names its target too.
  command = if lib.isString cc then builtins.match "(.*-linux-gnu[a-z]*)-(.*)" cc else null;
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
in
assert demand (architecture != null) "`cc` compiles for none of ${toString targets.names} on Linux";
assert demand (cc == null || compiler ? targetPrefix)
  ''there is no compiler ${cc.name or cc} for ${architecture}; give its name in nixpkgs, such as "gcc" or "clang"'';
assert demand (!lib.any (flag: lib.isString flag && builtins.match "-m(arch|cpu|tune)=native" flag != null) flags)
  "with `=native` in `flags` the code would depend on the builder; name a CPU, as in -march=haswell";
{
  inherit architecture packages;
  stdenv = if cc == null then packages.stdenv else packages.overrideCC packages.stdenv compiler;
}
