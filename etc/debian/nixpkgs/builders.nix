# stdenv, the compilers and the trivial builders, for one platform. Each build sees the Debian root as its /usr.
{
  lib,
  debian,
  platform,
  sysroot,
}:
let
  inherit (debian) root;
  inherit (platform.debian) triple multiarch;
  cross = !platform.isx86_64;
  libraries = "${root}/usr/lib/x86_64-linux-gnu";
  setup = builtins.path { path = ./setup.sh; };

  # The sandbox has no /lib64, so the root's own loader starts bubblewrap.
  enterRoot = lib.splitString " " (toString [
    "--library-path ${libraries} ${root}/usr/bin/bwrap --ro-bind ${root}/usr /usr --ro-bind ${root}/etc /etc"
    "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --ro-bind ${root}/lib32 /lib32"
    "--bind /nix /nix --bind /build /build --bind /tmp /tmp --bind /proc /proc --dev-bind /dev /dev"
    "/usr/bin/bash ${setup}"
  ]);

  built = lib.filter (input: input != null && !input ? fromDebian);

  stdenvWith =
    cc:
    lib.fix (stdenv: {
      inherit cc;
      inherit (platform) isx86_64 isAarch64 isLinux isDarwin;
      hostPlatform = platform;
      buildPlatform.system = "x86_64-linux";
      targetPlatform = platform;
      mkDerivation =
        given:
        let
          attrs = if lib.isFunction given then lib.fix given else given;
          name = attrs.name or "${attrs.pname}-${attrs.version}";
          suffix = lib.optionalString (cross && cc != null) "-${platform.config}";
          made = derivation (
            removeAttrs attrs [ "env" "meta" "passthru" ]
            // attrs.env or { }
            // {
              name = lib.strings.sanitizeDerivationName name + suffix;
              system = "x86_64-linux";
              builder = "${libraries}/ld-linux-x86-64.so.2";
              args = enterRoot;
              compiler = cc;
              buildInputs = built (attrs.buildInputs or [ ]);
              nativeBuildInputs = built (attrs.nativeBuildInputs or [ ]);
              __ignoreNulls = true;
            }
          );
        in
        made
        // {
          inherit stdenv;
          meta = attrs.meta or { };
          passthru = attrs.passthru or { };
          overrideAttrs =
            change: stdenv.mkDerivation (attrs // (if lib.isFunction change then change attrs else change));
        }
        // attrs.passthru or { };
    });

  stdenvNoCC = stdenvWith null;

  runCommandWith =
    {
      name,
      stdenv ? stdenvWith compilers.gcc,
      derivationArgs ? { },
      ...
    }:
    buildCommand:
    stdenv.mkDerivation (
      derivationArgs
      // {
        inherit name buildCommand;
        passAsFile = [ "buildCommand" ] ++ derivationArgs.passAsFile or [ ];
      }
    );

  runCommand =
    name: derivationArgs:
    runCommandWith {
      inherit name derivationArgs;
      stdenv = stdenvNoCC;
    };

  writeTextFile =
    {
      name,
      text,
      destination ? "",
      executable ? false,
      meta ? { },
    }:
    runCommand name {
      inherit text destination meta;
      passAsFile = [ "text" ];
    } ''install -D -m ${if executable then "755" else "644"} "$textPath" "$out$destination"'';

  writeScriptTo =
    destination: name: text:
    writeTextFile {
      inherit name destination;
      text = "#!/bin/bash\n${text}\n";
      executable = true;
      meta.mainProgram = name;
    };

  # As nixpkgs' compilers do, these find the libraries of `buildInputs` by themselves.
  wrap =
    pname: version: c: cxx:
    let
      isClang = pname == "clang";
      flags =
        lib.optional isClang "-Qunused-arguments"
        # For i686, clang would otherwise mix in the libraries of -m32.
        ++ lib.optional (isClang && cross) "-B/usr/${triple}/lib -L/usr/${triple}/lib"
        ++ lib.optionals cross [
          "-isystem ${sysroot}/usr/include -isystem ${sysroot}/usr/include/${multiarch}"
          "-L${sysroot}/usr/lib/${multiarch}"
        ];
      script = command: ''
        #!/bin/bash
        exec /usr/bin/${command} "$@" $NIX_CFLAGS_COMPILE $NIX_CFLAGS_LINK ${toString flags}
      '';
      targetPrefix = lib.optionalString cross "${platform.config}-";
    in
    runCommand "${targetPrefix}${pname}-wrapper-${version}"
      {
        c = script c;
        cxx = script cxx;
        inherit targetPrefix;
        binutils = lib.optionalString cross "${triple}-";
        passthru = {
          inherit pname version isClang;
          isGNU = !isClang;
        };
      }
      ''
        mkdir -p $out/bin
        cd $out/bin
        echo "$c" | tee ''${targetPrefix}{cc,${pname}} >/dev/null
        echo "$cxx" | tee ''${targetPrefix}{c++,${if isClang then "clang++" else "g++"}} >/dev/null
        chmod +x *
        for tool in ar nm objcopy ranlib strip; do ln -s /usr/bin/$binutils$tool $targetPrefix$tool; done
        mkdir $out/nix-support
        echo export CC=${targetPrefix}cc CXX=${targetPrefix}c++ AR=${targetPrefix}ar >$out/nix-support/setup-hook
      '';

  compilers = rec {
    gcc = wrap "gcc" "12" "${triple}-gcc" "${triple}-g++";
    clang = wrap "clang" "19" "clang --target=${triple}" "clang++ --target=${triple}";
    gcc12 = gcc;
    clang_19 = clang;
  };
in
rec {
  inherit
    compilers
    stdenvNoCC
    runCommand
    runCommandWith
    writeTextFile
    ;
  stdenv = stdenvWith compilers.gcc;
  gccStdenv = stdenv;
  clangStdenv = stdenvWith compilers.clang;
  llvmPackages = {
    inherit (compilers) clang;
    stdenv = clangStdenv;
  };
  llvmPackages_19 = llvmPackages;
  overrideCC = _: stdenvWith;

  runCommandLocal = runCommand;
  runCommandCC = name: derivationArgs: runCommandWith { inherit name derivationArgs; };
  writeText = name: text: writeTextFile { inherit name text; };
  writeTextDir =
    path: text:
    writeTextFile {
      inherit text;
      name = baseNameOf path;
      destination = "/${path}";
    };
  writeShellScript = writeScriptTo "";
  writeShellScriptBin = name: writeScriptTo "/bin/${name}" name;
  symlinkJoin =
    { name, paths, ... }:
    runCommand name { inherit paths; } ''
      mkdir $out
      for path in $paths; do cp -rsn --no-preserve=mode $path/. $out; done
    '';
  linkFarm =
    name: entries:
    let
      link = path: target: ''ln -s ${target} $out/${lib.escapeShellArg path}'';
      links =
        if lib.isList entries then map (entry: link entry.name entry.path) entries else lib.mapAttrsToList link entries;
    in
    runCommand name { } (lib.concatLines ([ "mkdir $out" ] ++ links));
  # `nix develop` cannot enter it, since its builder is not bash; `etc/with-debian bash` is that shell.
  mkShell =
    {
      name ? "shell",
      packages ? [ ],
      ...
    }:
    runCommand name { nativeBuildInputs = packages; } "touch $out";
}
