{ pkgs, toolchain }: pkgs.writeShellScriptBin "format" ''exec ${toolchain.ruff} format "$@"''
