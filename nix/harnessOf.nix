# Builds $out/bin/NAME with the marks and line tables, and with no flags but the caller's.
{
  arguments,
  compile,
  sourceTreeOf,
}:
{
  name,
  sources,
  flags ? [ ],
  buildInputs ? [ ],
  libs ? [ ],
  cc ? null,
  target ? null,
  meta ? { },
}@given:
let
  demand = arguments.demandOf "harnessOf" given;
in
assert arguments.valid "harnessOf" given;
compile (
  removeAttrs given [ "sources" ]
  // {
    inherit demand;
    tree = sourceTreeOf demand sources;
  }
)
