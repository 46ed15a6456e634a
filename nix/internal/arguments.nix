# Checks arguments at evaluation. A name means the same in every function, so one table serves them all.
{ lib, targets }:
let
  inherit (builtins)
    all
    isAttrs
    isInt
    isList
    isPath
    isString
    match
    ;

  listOf = test: value: isList value && all test value;
  some = test: value: listOf test value && value != [ ];
  nullOr = test: value: value == null || test value;
  isText = value: isString value && value != "";
  isWord = value: isString value || isInt value || isPath value || value ? outPath;
  isFile = value: isPath value || value ? outPath || (isString value && builtins.hasContext value);
  isTarget = value: isString value && targets.parse value != null;
  isCompiler =
    value: (isText value && !builtins.hasContext value) || (lib.isDerivation value && value ? targetPrefix);
  isGate = value: lib.isDerivation value && value ? analysis;
  atLeast = least: value: isInt value && value >= least;
  oneOf = choices: value: lib.elem value choices;
  isPattern = value: isAttrs value && value != { } && !lib.isDerivation value;

  rule = test: wanted: { inherit test wanted; };
  file = example: rule isFile "a path without quotes, such as ${example}, or a file of a derivation";
  words = example: rule (listOf isWord) "a list of strings, such as ${example}";
  texts = example: rule (listOf isText) "a list of non-empty strings, such as ${example}";
  targetNames = lib.concatMapStringsSep ", " builtins.toJSON targets.names;
  argumentLists = ''argument lists, one for each run, such as [ [ "01" ] [ "02" ] ]'';

  rules = {
    name = rule (
      value: isString value && match "[A-Za-z0-9_][A-Za-z0-9+._-]{0,99}" value != null
    ) ''at most 100 letters, digits and the signs + . _ -, such as "aes-gcm"'';
    expect = rule (
      value: oneOf [ "pass" "fail" ] value || some isPattern value
    ) ''"pass", "fail" or a list of findings such as [ { kind = "address"; function = "lookup"; } ]'';
    timeout = rule (nullOr (value: (isInt value || builtins.isFloat value) && value > 0)) "a number of seconds";
    requiredSystemFeatures = texts ''[ "big-parallel" ]'';
    meta = rule isAttrs "an attribute set";

    sources = rule (listOf isFile) "a list of paths without quotes, such as [ ./harness.c ./src/aes.c ]";
    flags = words ''[ "-O2" "-DFAST" ]'';
    libs = words ''[ "sodium" ]'';
    buildInputs = rule (
      value: lib.isFunction value || listOf (input: isPath input || input ? outPath) value
    ) "a list of packages, such as [ pkgs.libsodium ], or a function such as (pkgs: [ pkgs.libsodium ])";
    cc = rule (nullOr isCompiler) ''a compiler's name in nixpkgs, such as "clang", or its package, such as pkgs.clang'';
    target = rule (nullOr isTarget) "one of ${targetNames}";

    harness = rule isFile ''a derivation, or an executable in one, such as "''${h}/bin/h"'';
    runs = rule (some (listOf isWord)) "a non-empty list of ${argumentLists}";
    designed = rule (listOf (listOf isWord)) "a list of ${argumentLists}";
    args = words ''[ "sign" "{seed}" ]'';
    seeds = rule (value: atLeast 1 value && value <= 10000) "a positive whole number, up to 10000";
    env = rule (
      value:
      isAttrs value
      && all isWord (lib.attrValues value)
      && all (name: match "[A-Za-z_][A-Za-z0-9_]*" name != null) (lib.attrNames value)
    ) ''an attribute set of strings, such as { OPENSSL_ia32cap = "0"; }'';
    objects = texts ''[ "libsodium" ]'';
    mustReach = texts ''[ "crypto_sign" ]'';
    accept = rule (nullOr isFile) "a TOML file's path without quotes, such as ./accept.toml";
    baseline = rule (nullOr isFile) "a JSON report's path without quotes, such as ./main.json, or an earlier gate";
    baselineCell = rule (listOf isString) ''a cell's value on each axis, such as [ "gcc" "-O2" ]'';
    contract = rule (nullOr (oneOf [ "arm-dit" "intel-doitm" ])) ''"arm-dit" or "intel-doitm"'';
    cpu = rule (nullOr isText) ''one of QEMU's CPU models, such as "Haswell" or "max,-avx512f", or "all"'';
    only = rule (nullOr (oneOf [ "taint" "differential" ])) ''"taint" or "differential"'';
    secret = texts ''[ "crypto_sign:arg5[64]" ]'';
    public = texts ''[ "crypto_verify_16:return" ]'';
    secretFile = rule (listOf (value: isFile value || isText value)) "a list of files, such as [ ./test-key.bin ]";
    randomness = rule (nullOr (oneOf [ "secret" "public" ])) ''"secret" or "public"'';
    mutate = rule builtins.isBool "true or false";

    compilers = rule (some isCompiler) ''a non-empty list of compilers, such as [ "gcc" "clang" ]'';
    targets = rule (some isTarget) "a non-empty list of ${targetNames}";
    cpus = rule (
      value: some (nullOr isText) value || (isAttrs value && all (some (nullOr isText)) (lib.attrValues value))
    ) ''a non-empty list of QEMU's CPU models, or one for each target, such as { x86_64 = [ "Nehalem" "Haswell" ]; }'';
    exclude = rule (
      value:
      lib.isFunction value
      || listOf (cell: isPattern cell && all (oneOf [ "compiler" "flags" "target" "cpu" ]) (lib.attrNames cell)) value
    ) ''a function of the cell, or a list such as [ { compiler = "clang"; flags = "-O0"; } ]'';
    commonFlags = rules.flags;
    "matrixOf.flags" = rule (some (
      value: isString value || listOf isWord value
    )) ''a non-empty list of flag sets, such as [ "-O2" [ "-Os" "-flto" ] ]'';

    model = file "./protocol.vp";
    law = file "./law.c";
    compileCommands = rule (nullOr isFile) "a path without quotes, such as ./compile_commands.json";
    mallocSucceeds = rule builtins.isBool "true or false";
    sessions = rule (nullOr (value: atLeast 1 value && value <= 16)) "a positive whole number, up to 16";
    allowReplays = rule builtins.isBool "true or false";
    peers = rule (oneOf [ "any" "fixed" ]) ''"any" or "fixed"'';
    autoQueries = rule builtins.isBool "true or false";
    depth = rule (nullOr (atLeast 0)) "a whole number";
    checks = rule (
      value: some isGate (if isAttrs value && !lib.isDerivation value then lib.attrValues value else value)
    ) "a non-empty list or attribute set of results of traceOf, diffOf, checkOf, matrixOf, verifyOf or auditOf";
  };

  show =
    value:
    if isList value then
      toString ([ "[" ] ++ map show (lib.take 4 value) ++ lib.optional (lib.length value > 4) "..." ++ [ "]" ])
    else if lib.isDerivation value then
      "the derivation ${value.name}"
    else if isAttrs value then
      "{ ${lib.concatMapStrings (name: "${name} = ...; ") (lib.attrNames value)}}"
    else if isPath value then
      "the path ${baseNameOf value}"
    else if lib.isFunction value then
      "a function"
    else
      builtins.toJSON value;
in
rec {
  # Yields a function of a condition, and of what to change if it is false. For `assert`.
  demandOf =
    function: given: condition: remedy:
    condition || throw "vestigia: ${function}${lib.optionalString (given ? name) " ${show given.name}"}: ${remedy}";

  valid =
    function: given:
    all (
      name:
      let
        inherit (rules."${function}.${name}" or rules.${name}) test wanted;
      in
      demandOf function given (test given.${name}) "`${name}` must be ${wanted}, but it is ${show given.${name}}"
    ) (lib.attrNames given);

  passedThrough = builtins.intersectAttrs {
    meta = null;
    requiredSystemFeatures = null;
  };

  # A path is copied to the store, where `toString` would name it outside the sandbox.
  text =
    value:
    if isPath value then
      builtins.path {
        path = value;
        name = lib.strings.sanitizeDerivationName (baseNameOf value);
      }
    else
      toString value;

  shellWords = values: lib.escapeShellArgs (map text values);

  # Command-line options from a set: true is a switch, a list repeats its option, and null and false are left out.
  options =
    set:
    let
      spell =
        name: value:
        if value == null || value == false then
          [ ]
        else if value == true then
          [ "--${name}" ]
        else
          map (each: "--${name}=${text each}") (lib.toList value);
    in
    lib.escapeShellArgs (lib.concatLists (lib.mapAttrsToList spell set));
}
