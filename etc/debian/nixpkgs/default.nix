# What `etc/with-debian` gives flakes in place of nixpkgs: the attributes that checks of C code commonly touch, under
# nixpkgs' names. The set-up writes debian.json beside this file.
{
  system ? "x86_64-linux",
  overlays ? [ ],
  ...
}:
let
  lib = import ./lib;
  setUp = lib.importJSON ./debian.json;

  # Pure evaluation forbids `storePath`, and a `path:` input would be hashed again, a gigabyte at a time.
  inStore = _: path: builtins.appendContext path { ${path}.path = true; };
  debian = lib.mapAttrs inStore setUp.store // {
    inherit (setUp) kernel;
  };

  packagesFor =
    platform:
    lib.fix (
      final:
      lib.foldl' (previous: overlay: previous // overlay final previous) (base platform final) overlays
    );

  base =
    platform: final:
    let
      folder = if platform.isx86_64 then debian.root else debian.arm64;
      # Debian has one /usr for all packages, so each of them is that folder.
      installed = name: rec {
        inherit name;
        type = "derivation";
        pname = name;
        outPath = "${folder}/usr";
        out = final.${name};
        bin = out;
        dev = out;
        lib = out;
        static = out;
        stdenv = final.stdenv;
        fromDebian = true;
        meta.mainProgram = name;
      };
      builders = import ./builders.nix { inherit lib debian platform; };
    in
    lib.genAttrs (lib.splitString " " (toString [
      "bearssl gmp libsodium libtomcrypt mbedtls nettle openssl secp256k1"
      "bash binutils coreutils diffutils findutils gawk glib glibc gnugrep gnumake gnused gnutar gzip jq"
      "patch pkg-config python3 valgrind xz"
    ])) installed
    // builders
    // {
      inherit lib debian system;
      pkgs = final;
      hostPlatform = platform;
      buildPackages = packagesFor platforms.x86_64 // builders.compilers;
      pkgsCross.aarch64-multiplatform = packagesFor platforms.aarch64;
      pkgsCross.gnu64 = packagesFor platforms.x86_64;
      callPackage =
        file: given:
        let
          function = if lib.isFunction file then file else import file;
        in
        function (builtins.intersectAttrs (lib.functionArgs function) final // given);
      extend = overlay: import ./. { overlays = overlays ++ [ overlay ]; };
    }
    // builders.compilers;

  platforms = lib.genAttrs [ "x86_64" "aarch64" ] (cpu: {
    system = "${cpu}-linux";
    config = "${cpu}-unknown-linux-gnu";
    parsed.cpu.name = cpu;
    isx86_64 = cpu == "x86_64";
    isAarch64 = cpu == "aarch64";
    isLinux = true;
    isDarwin = false;
  });
in
if system == "x86_64-linux" then
  packagesFor platforms.x86_64
else
  throw "etc/with-debian builds for x86_64-linux only, not for ${system}"
