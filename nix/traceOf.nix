# Taint under valgrind, over the given runs.
{
  arguments,
  gateOf,
  runsOf,
}:
{
  name,
  harness,
  runs,
  cpu ? null,
  secret ? [ ],
  public ? [ ],
  secretFile ? [ ],
  randomness ? null,
  objects ? [ ],
  mustReach ? [ ],
  accept ? null,
  baseline ? null,
  baselineCell ? [ ],
  env ? { },
  target ? null,
  expect ? "pass",
  timeout ? null,
  requiredSystemFeatures ? [ ],
  meta ? { },
}@given:
let
  inherit (runsOf given) traces fileOf analysis;
  kept = traces (map (argv: { inherit argv; }) runs);
in
assert arguments.valid "traceOf" given;
gateOf given {
  runs = kept;
  analysis = analysis "read" (toString (map fileOf kept));
}
