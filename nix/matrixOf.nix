# checkOf for compilers x flags x targets x CPU models, with one table as its result.
{
  lib,
  arguments,
  auditingStdenv,
  checkOf,
  compile,
  compilerOf,
  gateOf,
  programs,
  sourceTreeOf,
  stepOf,
  targets,
}@scope:
{
  name,
  compilers ? [ "gcc" "clang" ],
  flags ? [ "-O2" "-Os" ],
  targets ? [ scope.targets.native ],
  exclude ? [ ],
  # Each of the rest may also be a function of the cell, which is { compiler, flags, target, cpu, pkgs, stdenv }.
  cpus ? [ null ],
  harness ? null, # Your own build, in place of `sources`, `buildInputs` and `libs`.
  sources ? null,
  commonFlags ? [ ],
  buildInputs ? [ ],
  libs ? [ ],
  # The rest are checkOf's.
  expect ? "pass",
  contract ? null,
  args ? [ "{seed}" ],
  seeds ? 4,
  only ? null,
  mutate ? false,
  secret ? [ ],
  public ? [ ],
  secretFile ? [ ],
  randomness ? null,
  objects ? [ ],
  mustReach ? [ ],
  accept ? null,
  baseline ? null,
  env ? { },
  timeout ? null,
  requiredSystemFeatures ? [ ],
  meta ? { },
}@given:
let
  inherit (scope.targets) parse;
  demand = arguments.demandOf "matrixOf" given;
  # What is the same in every cell. The rest is checked cell by cell.
  fixed = lib.filterAttrs (argument: value: !lib.isFunction value || lib.elem argument axes) given;
  axes = [ "name" "compilers" "flags" "targets" "exclude" ];
  sharedTree = sourceTreeOf demand sources;
  architectures = map parse targets;
  byTarget = lib.mapAttrs' (target: lib.nameValuePair (toString (parse target)));
  cpusOf = target: models: if lib.isList models then models else (byTarget models).${target} or [ null ];

  splitAt = pattern: text: lib.filter (part: lib.isString part && part != "") (builtins.split pattern text);
  # Hydra's job names allow no more than this.
  nameOf = words: lib.concatStringsSep "-" (splitAt "[^A-Za-z0-9_]+" (toString words));
  # `split` forgets the store paths that a string names, and an empty piece of the string remembers them.
  wordsOf = set: if lib.isList set then set else map (word: lib.substring 0 0 set + word) (splitAt " +" set);
  labelOf = word: builtins.unsafeDiscardStringContext (arguments.text word);

  isExcluded =
    cell:
    let
      matches =
        pattern:
        lib.all (axis: cell.${axis} == (if axis == "target" then parse pattern.target else pattern.${axis})) (
          lib.attrNames pattern
        );
    in
    if lib.isFunction exclude then exclude cell else lib.any matches exclude;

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
      models = if lib.isFunction cpus then cpus build else cpus;

      cellOf =
        cpu:
        let
          chosen = compilerOf {
            inherit demand cc target;
            flags = allFlags;
          };
          cell = build // {
            inherit cpu;
            pkgs = scope.targets.packages target;
            stdenv = auditingStdenv chosen.stdenv allFlags;
          };
          # `buildInputs` is a function of packages elsewhere, so it is given both.
          resolved = lib.mapAttrs (
            argument: function: function (if argument == "buildInputs" then cell.pkgs // cell else cell)
          ) (removeAttrs given (lib.attrNames fixed ++ [ "cpus" ]));
          own = given // resolved;
          allFlags = own.commonFlags or [ ] ++ wordsOf flagSet;
          compiled = compile {
            inherit demand name cc target;
            tree = if resolved ? sources then sourceTreeOf demand own.sources else sharedTree;
            label = labelled buildName;
            flags = allFlags;
            buildInputs = own.buildInputs or [ ];
            libs = own.libs or [ ];
          };
        in
        rec {
          inherit cell buildName;
          key = nameOf [ buildName cpu ];
          at = [ build.compiler build.flags target (toString cpu) ];
          harness = own.harness or compiled;
          gate =
            assert arguments.valid "matrixOf" (resolved // { inherit name; });
            checkOf (
              builtins.intersectAttrs (builtins.functionArgs checkOf) own
              // {
                inherit harness cpu target;
                name = labelled key;
                baselineCell = lib.optionals (own.baseline or null != null) at;
              }
            );
        };
    in
    assert arguments.valid "matrixOf" {
      inherit name;
      cpus = models;
    };
    lib.filter (each: !isExcluded each.cell) (map cellOf (cpusOf target models));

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

  # A build that ignores its cell would pass under the names of compilers and targets that it never met.
  byHarness = builtins.groupBy (cell: labelOf cell.harness) cells;
  sharing = lib.filter (names: lib.length names > 1) (
    lib.mapAttrsToList (_: same: lib.unique (map (cell: cell.buildName) same)) byHarness
  );
  requireTarget =
    { key, cell, gate, ... }:
    ''
      if ! grep -qE '"architecture": ?"${cell.target}"' ${gate.analysis}/report.json; then
        echo 'the harness of ${key} is not for ${cell.target}; let its build use $CC, from cell.stdenv' >&2
        exit 1
      fi
    '';
in
assert arguments.valid "matrixOf" fixed;
assert demand (given ? sources != given ? harness) "give either `sources`, or `harness = cell: ...` for your own build";
assert demand (!given ? harness || !(given ? libs || given ? buildInputs))
  "`libs` and `buildInputs` go with `sources`; give them to your own build instead";
assert demand (!lib.isAttrs cpus || lib.all (target: lib.elem target architectures) (lib.attrNames (byTarget cpus)))
  "`cpus` names a target that is not in `targets`";
assert demand (!lib.isList cpus || lib.length architectures == 1 || lib.all (cpu: lib.elem cpu [ null "max" "all" ]) cpus)
  ''a CPU model belongs to one target; write `cpus = { x86_64 = [ "Haswell" ]; aarch64 = [ "cortex-a53" ]; }`'';
assert demand (cells != [ ]) "`exclude` leaves no cell";
assert demand (repeated == [ ]) "two cells are both ${lib.head repeated}; remove the repeated entry";
assert demand (!given ? harness || sharing == [ ])
  "`harness` is the same for ${lib.concatStringsSep " and " (lib.take 2 (lib.head sharing))}; build it with cell.stdenv";
gateOf fixed (
  {
    analysis = stepOf fixed {
      name = "${name}-analysis";
      program = programs.report;
      verb = "report";
      inputs = { inherit grid; };
      before = lib.optionalString (given ? harness) (lib.concatMapStrings requireTarget cells);
      words = "--subject ${name} --matrix grid.json --also html=$out/report.html";
    };
    runs = lib.concatMap (cell: cell.gate.runs) cells;
    passthru.cells = lib.mapAttrs (_: same: (lib.head same).gate) byKey;
  }
  // lib.optionalAttrs perCell { expect = "pass"; }
)
