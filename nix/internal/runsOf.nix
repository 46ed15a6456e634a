# The runs of one harness, each a derivation, and the step that makes one report of them. A run is named after the
# harness and knows nothing of `name`, `objects`, `accept` or `expect`, so checks that differ only in those share it.
{
  lib,
  arguments,
  programs,
  stepOf,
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
  contract ? null,
  cpu ? null,
  mutate ? false,
  timeout ? null,
  ...
}@given:
let
  inherit (arguments) options shellWords;

  executable = if lib.isDerivation harness then lib.getExe harness else arguments.text harness;
  inStore = builtins.match "(${builtins.storeDir}/[^-/]+-([^/]+)).*" executable;
  storeName = lib.last inStore;
  guest = toolchain.guest (if target == null then targets.ofStoreName storeName else targets.parse target);

  step = more: stepOf given ({ program = programs.constant_time; } // more);
  run =
    instrument: label: verb: words: argv:
    step {
      name = "${lib.substring 0 150 storeName}-${label}";
      inherit verb;
      words = "${words} -- ${shellWords ([ executable ] ++ argv)}";
      env = guest.${instrument} // env;
      keepReport = false;
    };

  # Every run is given the public bytes of the first, so that what still differs comes from the secret.
  record =
    first: label:
    { seed, argv }:
    let
      publics = if first == null then "--save-publics $out/publics" else "--publics ${first}/publics";
      rest = options {
        inherit seed cpu contract timeout;
        mutate = mutate && seed != null;
      };
    in
    run "differential" label "record" "--dump $out/${label} ${publics} ${rest}" argv // { inherit label; };

  numbered = prefix: function: lib.imap1 (index: function "${prefix}-${toString index}");
in
assert arguments.demandOf "the check" given (inStore != null) "`harness` must start with a store path, and have no arguments";
{
  # Each of these takes a list of { seed, argv }. A seed is a number, or null.
  traces = numbered "taint" (
    label:
    { seed, argv }:
    run "taint" label "run" "--dir $out/${label} ${options { inherit seed timeout; must-reach = mustReach; }}" argv
    // { inherit label; }
  );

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
      before = "cd ${lib.head inStore}/src 2>/dev/null || true";
      words = "${options { object = objects; must-reach = mustReach; inherit accept; }} ${words}";
    };
}
