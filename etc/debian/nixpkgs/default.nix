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
    inherit (setUp) kernel libsrtp;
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
      folder = if platform.isx86_64 then debian.root else "${debian.sysroots}/${platform.debian.sysroot}";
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
      builders = import ./builders.nix {
        inherit lib debian platform;
        sysroot = folder;
      };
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
      buildPackages = packagesFor platforms.gnu64 // builders.compilers;
      pkgsCross = lib.mapAttrs (_: packagesFor) platforms;
      callPackage =
        file: given:
        let
          function = if lib.isFunction file then file else import file;
        in
        function (builtins.intersectAttrs (lib.functionArgs function) final // given);
      extend = overlay: import ./. { overlays = overlays ++ [ overlay ]; };
    }
    // builders.compilers;

  # Under their names in pkgsCross.
  platforms = {
    gnu64 = platformOf "x86_64" "gnu" { };
    aarch64-multiplatform = platformOf "aarch64" "gnu" { };
    gnu32 = platformOf "i686" "gnu" { multiarch = "i386-linux-gnu"; };
    riscv64 = platformOf "riscv64" "gnu" { };
    armv7l-hf-multiplatform = platformOf "armv7l" "gnueabihf" rec {
      sysroot = "arm";
      triple = "arm-linux-gnueabihf";
      multiarch = triple;
    };
  };

  platformOf = cpu: abi: names: {
    system = "${cpu}-linux";
    config = "${cpu}-unknown-linux-${abi}";
    parsed.cpu.name = cpu;
    isx86_64 = cpu == "x86_64";
    isAarch64 = cpu == "aarch64";
    isi686 = cpu == "i686";
    isAarch32 = cpu == "armv7l";
    isRiscV64 = cpu == "riscv64";
    is32bit = cpu == "i686" || cpu == "armv7l";
    is64bit = cpu != "i686" && cpu != "armv7l";
    isLinux = true;
    isDarwin = false;
    # The folder in stages/sysroots, the prefix of Debian's compilers, and Debian's folder of libraries.
    debian = {
      sysroot = cpu;
      triple = "${cpu}-linux-${abi}";
      multiarch = "${cpu}-linux-${abi}";
    }
    // names;
  };
in
if system == "x86_64-linux" then
  packagesFor platforms.gnu64
else
  throw "etc/with-debian builds for x86_64-linux only, not for ${system}"
