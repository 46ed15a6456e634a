# Our valgrind tool for a target, linked against that target's stock valgrind. It is one static program.
{
  lib,
  targets,
  toolchain,
}:
let
  source = builtins.path {
    name = "valgrind-tool";
    path = ../valgrind-tool;
    filter = path: _: builtins.match ".*\\.(c|h|sh)" path != null;
  };
in
target:
let
  packages = targets.packages (targets.parse target);
  valgrind = toolchain.valgrindIn packages;
in
packages.runCommandCC "vestigia-taint"
  {
    hardeningDisable = [ "all" ]; # A tool has no C library, and a fixed address.
    passthru = { inherit source; };
    meta.license = lib.licenses.gpl2Plus;
  }
  ''
    shopt -s nullglob
    field() { sed -n "s/^$1=//p" ${lib.getDev valgrind}/lib/{.,*}/pkgconfig/valgrind.p[c]; }
    libraries=(${valgrind}/lib/{.,*}/valgrind/libcoregrind-"$(field platform)".[a])
    mkdir -p $out/libexec
    sh ${source}/build.sh $out/libexec/vestigia-taint "$(field platform)" "$(field valt_load_address)" \
      ${lib.getDev valgrind}/include/valgrind "$(dirname "''${libraries[0]}")" $CC
  ''
