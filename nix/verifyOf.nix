# Verifies a Verifpal model, or proves a law written in C.
{
  lib,
  arguments,
  gateOf,
  programs,
  sourceTreeOf,
  stepOf,
  toolchain,
}:
{
  name,
  model ? null,
  sessions ? null,
  depth ? null,
  allowReplays ? false,
  peers ? "any",
  autoQueries ? false,
  law ? null,
  sources ? [ ],
  flags ? [ ],
  compileCommands ? null,
  mallocSucceeds ? false,
  expect ? "pass",
  timeout ? null,
  requiredSystemFeatures ? [ ],
  meta ? { },
}@given:
let
  inherit (arguments) options shellWords;
  demand = arguments.demandOf "verifyOf" given;
  isModel = given ? model;
  isCode = isModel && lib.isString expect && builtins.match "([acefu][01])+" expect != null;
  ofLaws = [ "sources" "flags" "compileCommands" "mallocSucceeds" ];
  ofModels = [ "sessions" "depth" "allowReplays" "peers" "autoQueries" ];
  foreign = lib.filter (name: given ? ${name}) (if isModel then ofLaws else ofModels);

  tree = sourceTreeOf demand (if isModel then [ model ] else [ law ] ++ sources);
  cflag = tree.includeFlags ++ flags;
  level =
    if isModel then
      {
        program = programs.protocol;
        verb = "verify";
        words = "${
          options {
            inherit sessions depth peers timeout;
            allow-replays = allowReplays;
            auto-queries = autoQueries;
          }
        } ${shellWords tree.names}";
      }
    else
      {
        program = programs.law;
        verb = "prove";
        env = toolchain.lawEnvironment flags;
        words = "${
          options {
            inherit cflag timeout;
            compile-commands = if compileCommands == null then null else "${compileCommands}";
            malloc-succeeds = mallocSucceeds;
          }
        } ${shellWords tree.units}";
      };
in
assert demand (given ? model != given ? law) "give either `model` or `law`";
assert demand (foreign == [ ])
  "`${lib.head foreign}` does not apply to a ${if isModel then "model" else "law"}; remove it";
assert demand (!isModel || !lib.isString expect || isCode || lib.elem expect [ "pass" "fail" ])
  ''`expect` must be "pass", "fail" or a result code such as "c0a1", but it is "${expect}"'';
assert arguments.valid "verifyOf" (removeAttrs given (lib.optional isCode "expect"));
assert demand (isModel || lib.hasSuffix ".c" (lib.head tree.names)) "`law` must be a C file, whose name ends in .c";
gateOf given {
  analysis = stepOf given (
    level
    // {
      name = "${name}-analysis";
      before = ''
        mkdir source && cd source
        ${tree.unpack}
      '';
    }
  );
}
