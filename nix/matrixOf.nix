# checkOf for compilers x flags x targets x CPU models, with one table as its result.
{
  lib,
  arguments,
  checkOf,
  compile,
  gateOf,
  programs,
  sourceTreeOf,
  stepOf,
  targets,
}@scope:
{
  name,
  sources,
  compilers ? [ "gcc" "clang" ],
  flags ? [ "-O2" "-Os" ],
  targets ? [ scope.targets.native ],
  cpus ? [ null ],
  commonFlags ? [ ],
  buildInputs ? [ ],
  libs ? [ ],
  # These two may also be functions of a cell, which is { compiler, flags, target, cpu }.
  contract ? null,
  expect ? "pass",
  # The rest are checkOf's.
  args ? [ "{seed}" ],
  seeds ? 4,
  only ? null,
  mutate ? false,
  randomness ? null,
  objects ? [ ],
  mustReach ? [ ],
  accept ? null,
  env ? { },
  timeout ? null,
  requiredSystemFeatures ? [ ],
  meta ? { },
}@given:
let
  inherit (scope.targets) parse;
  demand = arguments.demandOf "matrixOf" given;
  tree = sourceTreeOf demand sources;
  architectures = map parse targets;
  cpusByTarget = lib.mapAttrs' (target: lib.nameValuePair (toString (parse target))) cpus;
  cpusOf = target: if lib.isList cpus then cpus else cpusByTarget.${target} or [ null ];

  splitAt = pattern: text: lib.filter (part: lib.isString part && part != "") (builtins.split pattern text);
  # Hydra's job names allow no more than this.
  nameOf = words: lib.concatStringsSep "-" (splitAt "[^A-Za-z0-9_]+" (toString words));
  # `split` forgets the store paths that a string names, and an empty piece of the string remembers them.
  wordsOf = set: if lib.isList set then set else map (word: lib.substring 0 0 set + word) (splitAt " +" set);
  labelOf = word: builtins.unsafeDiscardStringContext (arguments.text word);

  cellsOfBuild =
    cc: flagSet: target:
    let
      build = {
        compiler = if lib.isString cc then cc else "${if cc.isClang or false then "clang" else "gcc"}-${cc.version}";
        flags = lib.concatMapStringsSep " " labelOf (wordsOf flagSet);
        inherit target;
      };
      buildName = nameOf [ build.compiler build.flags target ];
      labelled = suffix: lib.substring 0 100 "${name}-${suffix}";
      harness = compile {
        inherit demand tree name buildInputs libs cc target;
        label = labelled buildName;
        flags = commonFlags ++ wordsOf flagSet;
      };
      cellOf =
        cpu:
        let
          cell = build // { inherit cpu; };
          own = value: if lib.isFunction value then value cell else value;
        in
        rec {
          key = nameOf [ buildName cpu ];
          at = [ build.compiler build.flags target (toString cpu) ];
          gate = checkOf (
            builtins.intersectAttrs (builtins.functionArgs checkOf) given
            // {
              inherit harness cpu target;
              name = labelled key;
              contract = own contract;
              expect = own expect;
            }
          );
        };
    in
    map cellOf (cpusOf target);

  cells = lib.concatMap (
    cc: lib.concatMap (flagSet: lib.concatMap (cellsOfBuild cc flagSet) architectures) flags
  ) compilers;
  byKey = builtins.groupBy (cell: cell.key) cells;
  repeated = lib.filter (key: lib.length byKey.${key} > 1) (lib.attrNames byKey);
  perCell = lib.isFunction expect || expect == "pass";

  grid = {
    axes = [ "compiler" "flags" "target" "cpu" ];
    cells = map (
      { at, gate, ... }:
      {
        inherit at;
        report = "${gate.analysis}/report.json";
      }
      // lib.optionalAttrs (lib.isFunction expect) { inherit (gate) expect; }
    ) cells;
  };

  # checkOf checks what these functions return.
  ordinary = removeAttrs given (lib.filter (each: lib.isFunction given.${each} or null) [ "contract" "expect" ]);
in
assert arguments.valid "matrixOf" ordinary;
assert demand (lib.isList cpus || lib.all (target: lib.elem target architectures) (lib.attrNames cpusByTarget))
  "`cpus` names a target that is not in `targets`";
assert demand (!lib.isList cpus || lib.length architectures == 1 || lib.all (cpu: lib.elem cpu [ null "max" "all" ]) cpus)
  ''a CPU model belongs to one target; write `cpus = { x86_64 = [ "Haswell" ]; aarch64 = [ "cortex-a53" ]; }`'';
assert demand (repeated == [ ]) "two cells are both ${lib.head repeated}; remove the repeated entry";
gateOf given (
  {
    analysis = stepOf given {
      name = "${name}-analysis";
      program = programs.report;
      verb = "report";
      inputs = { inherit grid; };
      words = "--subject ${name} --matrix grid.json --also html=$out/report.html";
    };
    runs = lib.concatMap (cell: cell.gate.runs) cells;
    passthru.cells = lib.mapAttrs (_: same: (lib.head same).gate) byKey;
  }
  // lib.optionalAttrs perCell { expect = "pass"; }
)
