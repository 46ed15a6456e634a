# Several gates as one, with one page. It builds if each of them would.
{
  lib,
  arguments,
  gateOf,
  judge,
  programs,
  stepOf,
}:
{
  name,
  checks,
  requiredSystemFeatures ? [ ],
  meta ? { },
}@given:
let
  named =
    if lib.isList checks then
      map (gate: lib.nameValuePair gate.name gate) checks
    else
      lib.mapAttrsToList lib.nameValuePair checks;
  gates = map (each: each.value) named;
  parts = map (each: {
    inherit (each) name;
    inherit (each.value) expect;
    report = "${each.value.analysis}/report.json";
  }) named;
in
assert arguments.valid "auditOf" given;
gateOf given {
  analysis = stepOf given {
    name = "${name}-analysis";
    program = programs.report;
    verb = "report";
    inputs = { inherit parts; };
    before = "${judge} audit $partsPath";
    words = "--subject ${name} --also html=$out/report.html part-{0..${toString (lib.length parts - 1)}}.json";
  };
  runs = lib.concatMap (gate: gate.runs) gates;
  expectations = lib.concatMap (gate: gate.expectations) gates;
  passthru.checks = lib.listToAttrs named;
}
