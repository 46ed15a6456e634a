# The runs of one harness, each a derivation, and the step that makes one report of them. A run is named after the
# harness and knows nothing of `name`, `objects`, `accept`, `baseline` or `expect`, so checks that differ only in
# those share it.
{
  lib,
  arguments,
  programs,
  stepOf,
  taintTool,
  targets,
  toolchain,
}:
{
  name,
  harness,
  target ? null,
  env ? { },
  objects ? [ ],
  mustReach ? [ ],
  accept ? null,
  baseline ? null,
  baselineCell ? [ ],
  contract ? null,
  cpu ? null,
  mutate ? false,
  secret ? [ ],
  public ? [ ],
  secretFile ? [ ],
  randomness ? null,
  timeout ? null,
  ...
}@given:
let
  inherit (arguments) options shellWords;

  executable = if lib.isDerivation harness then lib.getExe harness else arguments.text harness;
  inStore = builtins.match "${builtins.storeDir}/[^-/]+-([^/]+).*" executable;
  storeName = if inStore == null then "harness" else lib.head inStore;
  architecture = if target == null then targets.ofStoreName storeName else targets.parse target;
  guest = rec {
    differential = toolchain.guest architecture;
    taint = differential // {
      "VESTIGIA_TAINT_${lib.toUpper architecture}" = "${taintTool architecture}/libexec/vestigia-taint";
    };
  };

  outsideMarks = options {
    inherit secret public;
    secret-file = secretFile;
  };

  step = more: stepOf given ({ program = programs.constant_time; } // more);

  # The output holds one file or folder, named `label`, which is also the run's name in reports.
  run =
    instrument: verb: label: words: argv:
    step {
      name = "${lib.substring 0 150 storeName}-${label}";
      inherit verb;
      words = "${words} ${outsideMarks} -- ${shellWords ([ executable ] ++ argv)}";
      env = guest.${instrument} // env;
      keepReport = false;
    }
    // {
      inherit label;
    };

  trace =
    label:
    { argv, seed ? null }:
    let
      rest = options {
        inherit seed cpu randomness timeout;
        must-reach = mustReach;
      };
    in
    run "taint" "run" label "--keep-only --dir $out/${label} ${rest}" argv;

  # Every run is given the public bytes of the first, so that what still differs comes from the secret.
  record =
    first: label:
    { argv, seed ? null }:
    let
      publics = if first == null then "--save-publics $out/publics" else "--publics ${first}/publics";
      rest = options {
        inherit seed cpu contract randomness timeout;
        mutate = mutate && seed != null;
      };
    in
    run "differential" "record" label "--dump $out/${label} ${publics} ${rest}" argv;

  numbered = prefix: function: lib.imap1 (index: function "${prefix}-${toString index}");

  policy = options {
    inherit accept;
    baseline = if baseline ? analysis then "${baseline.analysis}/report.json" else baseline;
    baseline-cell = baselineCell;
    object = objects;
    must-reach = mustReach;
  };
in
{
  # Those that `cpu = "all"` stands for, or else the one that it names.
  cpus =
    let
      parts = lib.splitString "," (toString cpu);
      listed = (builtins.fromJSON (builtins.readFile ../../vestigia_nix/constant_time/cpu/all.json)).${architecture};
      withParts = name: lib.concatStringsSep "," (lib.unique (lib.splitString "," name ++ lib.tail parts));
    in
    if lib.head parts == "all" then lib.unique (map withParts listed) else [ cpu ];

  # These two take lists of { argv, seed ? null }.
  traces = numbered "taint" trace;
  recordings =
    declared: designed:
    let
      first = record null "run-1" (lib.head declared);
    in
    {
      declared = [ first ] ++ lib.tail (numbered "run" (record first) declared);
      control = record first "control" (lib.head declared);
      designed = numbered "designed" (record first) designed;
    };

  fileOf = run: "${run}/${run.label}";

  analysis =
    verb: words:
    step {
      name = "${name}-analysis";
      inherit verb;
      env = guest.differential;
      # Where harnessOf keeps the sources, so that findings name them by relative paths.
      before = "cd ${shellWords [ (dirOf executable) ]}/../src 2>/dev/null || true";
      words = "${policy} ${options { inherit timeout; }} ${words}";
    };
}
