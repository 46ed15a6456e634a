# Turns an analysis into a gate, with `.report` and `.hydra` beside it. All three read the one stored result.
{
  pkgs,
  arguments,
  judge,
  programs,
}:
given:
{
  analysis,
  runs ? [ ],
  expect ? given.expect or "pass",
  # What must be true of which report. A matrix or an audit has one for each of its parts.
  expectations ? [
    {
      inherit (given) name;
      inherit expect;
      report = "${analysis}/report.json";
    }
  ],
  passthru ? { },
}:
let
  passedThrough = arguments.passedThrough given;

  judged =
    command: name: reports: attributes:
    pkgs.runCommand name
      (
        passedThrough
        // attributes
        // {
          expected = builtins.toJSON expectations;
          passAsFile = [ "expected" ];
        }
      )
      ''
        cp -r --no-preserve=mode ${reports} $out
        ${judge} ${command} "$expectedPath" $out
      '';

  report = pkgs.runCommand "${given.name}-report" passedThrough ''
    mkdir $out
    cp ${analysis}/report.json $out
    ${programs.report}/bin/vestigia report --exit-zero $out/report.json >$out/report.txt \
      --also html=$out/report.html --also sarif=$out/report.sarif --also junit=$out/report.xml
  '';
in
judged "gate" given.name analysis {
  passthru = passthru // {
    inherit
      analysis
      expect
      expectations
      report
      runs
      ;
    hydra = judged "hydra" "${given.name}-hydra" report { };
  };
}
