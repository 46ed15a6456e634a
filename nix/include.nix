# A folder with vestigia.h and vestigia.c, for harnesses that another build system makes.
{ lib }:
builtins.path {
  name = "vestigia-include";
  path = ../vestigia_nix/include;
  filter = path: _: lib.elem (baseNameOf path) [ "vestigia.c" "vestigia.h" ];
}
