# Several gates as one, with one page. It builds if each of them would.
{
  lib,
  arguments,
  gateOf,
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
    subject = each.name;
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
    inputs.manifest = { inherit parts; };
    words = "--subject ${name} --also html=$out/report.html --parts manifest.json";
  };
  runs = lib.concatMap (gate: gate.runs) gates;
  passthru.checks = lib.listToAttrs named;
}
