# The one builder: a derivation that runs one verb, and fails unless it reaches a result that is fit to cache.
{
  pkgs,
  lib,
  arguments,
}:
given: # The caller's arguments, of which `requiredSystemFeatures` and `meta` pass through.
{
  name,
  program,
  verb,
  words, # The rest of the command line, as shell text.
  before ? "",
  env ? { },
  inputs ? { }, # Values that the commands find as NAME.json.
  keepReport ? true,
}:
let
  assignments = lib.mapAttrsToList (name: value: "${name}=${arguments.text value}") env;
  # printf is built into the shell, so it takes any length. `passAsFile` does not work under `__structuredAttrs`.
  write = name: value: "printf %s ${lib.escapeShellArg (builtins.toJSON value)} >${name}.json\n";
  # A merge is of reports that were fit to cache.
  anyVerdict = if verb == "report" then "--exit-zero" else "--cacheable";
  reports = if keepReport then "$out" else "$TMPDIR";
in
pkgs.runCommand name (arguments.passedThrough given)
  # A harness inherits the environment, and stdenv's differs from one derivation to the next.
  # A builder's stderr is a terminal, on which the verb would draw progress bars into the log.
  ''
    mkdir $out
    ${lib.concatStrings (lib.mapAttrsToList write inputs)}${before}
    status=0
    env -i HOME=$TMPDIR TMPDIR=$TMPDIR ${lib.escapeShellArgs assignments} \
      ${program}/bin/vestigia ${verb} ${anyVerdict} --out ${reports}/report.json ${words} \
      >${reports}/report.txt 2>$TMPDIR/errors || status=$?
    cat $TMPDIR/errors >&2
    [ $status = 0 ]
  ''
