# The differential under QEMU, over the given runs and a control that repeats the first.
{
  lib,
  arguments,
  gateOf,
  runsOf,
}:
{
  name,
  harness,
  runs,
  designed ? [ ],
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
  inherit (runsOf given) recordings fileOf analysis;
  demand = arguments.demandOf "diffOf" given;

  # `mutate` draws each declared run's secret from a seed. A designed run keeps the secret that was chosen for it.
  plan = seeded: lib.imap1 (seed: argv: { inherit argv; } // lib.optionalAttrs seeded { inherit seed; });
  allSame = lib.all (argv: argv == lib.head runs) runs;
  mutates = mutate || (allSame && secret ++ public ++ secretFile != [ ]);
  recorded = recordings (plan mutates runs) (plan false designed);
  others = arguments.options {
    control = fileOf recorded.control;
    designed = map fileOf recorded.designed;
  };
  shapeOf = map (word: lib.stringLength (arguments.text word));
in
assert arguments.valid "diffOf" given;
assert demand (lib.length runs > 1) "`runs` needs at least two runs to compare";
assert demand (mutates || !allSame)
  "all `runs` are the same, so a secret would be compared with itself; vary an argument, or set `mutate = true`";
assert demand (lib.all (argv: shapeOf argv == shapeOf (lib.head runs)) (runs ++ designed))
  ''the runs' arguments must agree in number and length, or the stack moves; pad them, as in [ [ "07" ] [ "42" ] ]'';
gateOf given {
  runs = recorded.declared ++ [ recorded.control ] ++ recorded.designed;
  analysis = analysis "diff" "${others} ${toString (map fileOf recorded.declared)}";
}
