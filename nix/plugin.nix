# The QEMU plugin, built against the header of the QEMU that will load it.
{
  pkgs,
  lib,
  toolchain,
}:
let
  source = builtins.path {
    name = "qemu-plugin";
    path = ../qemu-plugin;
    filter = path: _: builtins.match ".*\\.[ch]" path != null;
  };
in
pkgs.runCommandCC "vestigia-qemu-plugin"
  {
    nativeBuildInputs = [ pkgs.pkg-config ];
    buildInputs = [ pkgs.glib ];
    meta.license = lib.licenses.gpl2Plus;
  }
  ''
    mkdir -p $out/lib
    $CC -O2 -shared -fPIC -fvisibility=hidden $(pkg-config --cflags glib-2.0) -I${toolchain.qemuInclude} \
      ${source}/*.c -o $out/lib/libvestigia.so
  ''
