# For work on this project. Start it in the checkout, whose code `vestigia` then runs.
{ pkgs, toolchain }:
pkgs.mkShell {
  packages = toolchain.development;
  hardeningDisable = [ "all" ];
  shellHook = ''
    launchers=$(mktemp -d)
    ln -s "$PWD/etc/debian/bin/vestigia" "$launchers"
    export PATH=$launchers:$PATH
  '';
}
