# Both instruments over several secrets, as `vestigia check` runs them.
{
  lib,
  arguments,
  gateOf,
  runsOf,
}:
{
  name,
  harness,
  args ? [ "{seed}" ],
  seeds ? 4,
  only ? null,
  contract ? null,
  cpu ? null,
  mutate ? false,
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
  inherit (runsOf given) cpus fileOf analysis;
  demand = arguments.demandOf "checkOf" given;
  compares = only != "taint";
  takesSeed = lib.any (word: lib.isString word && lib.hasInfix "{seed}" word) args;

  plan = lib.forEach (lib.range 1 seeds) (seed: {
    inherit seed;
    argv = args;
  });
  runsOn =
    cpu:
    let
      inherit (runsOf (given // { inherit cpu; })) traces recordings;
      recorded = recordings plan [ ];
    in
    {
      kept = lib.optionals (only != "differential") (traces (if takesSeed then plan else lib.take 1 plan));
      dump = lib.optionals compares recorded.declared;
      control = lib.optional compares recorded.control;
    };
  byCpu = map runsOn cpus;
  runs = lib.genAttrs [ "kept" "dump" "control" ] (kind: lib.concatMap (each: each.${kind}) byCpu);
in
assert arguments.valid "checkOf" given;
assert demand (!compares || seeds > 1) ''`seeds` must be at least 2 to compare runs, unless `only = "taint"`'';
assert demand (compares || contract == null)
  ''only the differential judges a `contract`, so `only = "taint"` would leave it unchecked'';
gateOf given {
  runs = runs.kept ++ runs.dump ++ runs.control;
  analysis = analysis "combine" (arguments.options (lib.mapAttrs (_: map fileOf) runs));
}
