# The one builder: a derivation that runs one verb, and fails unless it reaches a result that is fit to cache.
{
  pkgs,
  lib,
  arguments,
  judge,
}:
given: # The caller's arguments, of which `requiredSystemFeatures` and `meta` pass through.
{
  name,
  program,
  verb,
  words, # The rest of the command line, as shell text.
  before ? "",
  env ? { },
  inputs ? { }, # JSON files that the commands find at $NAMEPath.
  keepReport ? true,
}:
let
  assignments = lib.mapAttrsToList (name: value: "${name}=${arguments.text value}") env;
  reports = if keepReport then "$out" else "$TMPDIR";
in
pkgs.runCommand name
  (
    arguments.passedThrough given
    // lib.mapAttrs (_: builtins.toJSON) inputs
    // {
      passAsFile = lib.attrNames inputs;
    }
  )
  # A harness inherits the environment, and stdenv's differs from one derivation to the next.
  # A builder's stderr is a terminal, on which the verb would draw progress bars into the log.
  ''
    mkdir $out
    ${before}
    status=0
    env -i HOME=$TMPDIR TMPDIR=$TMPDIR ${lib.escapeShellArgs assignments} \
      ${program}/bin/vestigia ${verb} --out ${reports}/report.json ${words} \
      >${reports}/report.txt 2>$TMPDIR/errors || status=$?
    cat $TMPDIR/errors >&2
    ${judge} settled $status ${reports}/report.json
  ''
