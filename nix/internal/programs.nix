# The `vestigia` command, whole and in slices. A check runs the slice of its own engine, so it neither needs the other
# engines' tools nor is rebuilt when they change.
{
  pkgs,
  lib,
  plugin,
  project,
  taintTool,
  targets,
  toolchain,
}:
let
  # What belongs to one engine alone, as patterns of paths below vestigia_nix/.
  owned = {
    constant_time = "constant_time|report/text/binary\\.py|cli/verbs/(check|combine|diff|read|record|run|watch)\\.py";
    protocol = "protocol|report/text/protocol\\.py|cli/verbs/(diagram|export|lsp|pretty|verify)\\.py";
    law = "law|include|report/text/law\\.py|cli/verbs/prove\\.py";
  };
  engines = lib.attrNames owned;

  programOf =
    name: wanted: kept:
    let
      others = lib.filter (engine: !lib.elem engine wanted) engines;
      # The instruments come built.
      unwanted = lib.concatStringsSep "|" (
        [ "qemu-plugin|valgrind-tool|(.*/)?__pycache__" ] ++ map (engine: owned.${engine}) others
      );
      source = builtins.path {
        name = "${name}-source";
        path = ../../vestigia_nix;
        filter =
          path: _:
          let
            below = lib.removePrefix "${toString ../../vestigia_nix}/" path;
          in
          builtins.match unwanted below == null || builtins.match kept below != null;
      };
      hasInstruments = lib.elem "constant_time" wanted;
      taint = taintTool targets.native;
      environment =
        toolchain.environment
        // lib.optionalAttrs hasInstruments {
          VESTIGIA_PLUGIN = "${plugin}/lib/libvestigia.so";
          "VESTIGIA_TAINT_${lib.toUpper targets.native}" = "${taint}/libexec/vestigia-taint";
        };
      path = lib.unique (lib.concatMap (engine: toolchain.path.${engine}) wanted);
    in
    pkgs.runCommand "${name}-${project.version}"
      {
        # -I and sys.path keep our Python and the user's apart, in both directions: a harness may be Python too.
        launcher = ''
          #!${toolchain.python} -IS
          import os
          import sys

          sys.path += ["${placeholder "out"}/lib/vestigia", "${toolchain.pythonPath}"]
          os.environ.update(${builtins.toJSON environment})
          os.environ["PATH"] = ":".join([*${builtins.toJSON path}, *os.get_exec_path()])

          from vestigia_nix.cli.main import main

          main()
        '';
        meta = {
          inherit (project) description;
          license = [
            lib.licenses.mit
            lib.licenses.gpl2Plus
          ];
          mainProgram = "vestigia";
          platforms = lib.platforms.linux;
        };
      }
      ''
        mkdir -p $out/bin $out/lib/vestigia
        echo -n "$launcher" >$out/bin/vestigia
        chmod +x $out/bin/vestigia
        cd $out/lib/vestigia
        cp -r --no-preserve=mode ${source} vestigia_nix
        ${lib.optionalString hasInstruments "ln -s ${taint.source} vestigia_nix/valgrind-tool # For other targets."}
        printf '[project]\nname = "${project.name}"\nversion = "${project.version}"\n' >pyproject.toml
        PYTHONHASHSEED=0 ${toolchain.python} -m compileall -q --invalidation-mode unchecked-hash $PWD/vestigia_nix
      '';
in
lib.genAttrs engines (engine: programOf "vestigia-${engine}" [ engine ] "")
// {
  report = programOf "vestigia-report" [ ] "report/.*";
  whole = programOf "vestigia" engines "";
}
