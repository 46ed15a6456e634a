# Where the tools come from under etc/with-debian, whose stand-in for nixpkgs gives each build a Debian root as /usr.
{ pkgs, lib }:
let
  inherit (pkgs) debian;

  kernel = import <nix/fetchurl.nix> {
    name = "linux-source.deb";
    inherit (debian.kernel) url sha256;
  };
  libsrtp = import <nix/fetchurl.nix> {
    name = "libsrtp.tar.gz";
    inherit (debian.libsrtp) url sha256;
  };
in
{
  python = "/usr/bin/python3";
  pythonPath = debian.python;

  path = {
    constant_time = [
      "${debian.qemu}/bin"
      "/usr/bin"
    ];
    law = [ "/usr/bin" ];
    protocol = [ ];
  };
  environment = { };

  lawEnvironment = _: { };

  qemuInclude = "${debian.qemu}/include";
  valgrindInclude = "/usr/include";
  valgrindIn = packages: packages.valgrind;

  guest = target: lib.optionalAttrs (target != "x86_64") {
    "VESTIGIA_SYSROOT_${lib.toUpper target}" = "${debian.sysroots}/${target}";
  };

  wireguardSource = pkgs.runCommand "wireguard-source" { } ''
    mkdir $out
    dpkg-deb --fsys-tarfile ${kernel} | tar -xO --wildcards './usr/src/linux-source-*.tar.xz' |
      tar -xJ -C $out --no-same-owner --strip-components=4 --wildcards '*/drivers/net/wireguard/*'
  '';

  libsrtpSource = pkgs.runCommand "libsrtp-source" { } ''
    mkdir $out
    tar -xf ${libsrtp} -C $out --no-same-owner --strip-components=1
  '';

  # The set-up took them through npm, and checked their hashes.
  webLibraries = _: debian.web;

  ruff = "${debian.python}/bin/ruff";
  development = [ ];
}
