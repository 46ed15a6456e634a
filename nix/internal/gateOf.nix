# Turns an analysis into a gate, with `.report` and `.hydra` beside it. All three read the one stored result, and
# `vestigia report --expect` alone decides whether it is the expected one.
{
  pkgs,
  lib,
  arguments,
  programs,
}:
given:
{
  analysis,
  runs ? [ ],
  expect ? given.expect or "pass",
  passthru ? { },
}:
let
  passedThrough = arguments.passedThrough given;
  convert = "${programs.report}/bin/vestigia report $out/report.json";
  judge = "${convert} --expect ${lib.escapeShellArg (if lib.isString expect then expect else builtins.toJSON expect)}";

  report = pkgs.runCommand "${given.name}-report" passedThrough ''
    mkdir $out
    cp ${analysis}/report.json $out
    ${convert} --exit-zero >$out/report.txt \
      --also html=$out/report.html --also sarif=$out/report.sarif --also junit=$out/report.xml
  '';

  # Hydra shows a build as failed, and still keeps its products, if it succeeds and leaves the file `failed`.
  hydra = pkgs.runCommand "${given.name}-hydra" passedThrough ''
    cp -r --no-preserve=mode ${report} $out
    mkdir $out/nix-support
    printf "%s $out/report.%s\n" "report html" html "file json" json "file sarif" sarif "file junit" xml \
      >$out/nix-support/hydra-build-products
    ${judge} --metrics $out/nix-support/hydra-metrics || touch $out/nix-support/failed
  '';
in
pkgs.runCommand given.name
  (
    passedThrough
    // {
      passthru = passthru // {
        inherit
          analysis
          expect
          hydra
          report
          runs
          ;
      };
    }
  )
  ''
    cp -r --no-preserve=mode ${analysis} $out
    ${judge}
  ''
