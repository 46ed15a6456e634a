# shellcheck shell=bash disable=SC1090,SC1091,SC2086,SC2154
# The stand-in's stdenv: the search paths of the inputs, and the usual phases for a project with a Makefile.
set -eo pipefail
shopt -s inherit_errexit nullglob
export PATH=/usr/bin SOURCE_DATE_EPOCH=315532800 TZ=UTC

for input in $buildInputs $nativeBuildInputs $compiler; do
  [ ! -d "$input/bin" ] || PATH=$input/bin:$PATH
  [ ! -d "$input/include" ] || export NIX_CFLAGS_COMPILE+=" -isystem $input/include"
  [ ! -d "$input/lib" ] || export NIX_CFLAGS_LINK+=" -L$input/lib -Wl,-rpath,$input/lib"
  [ ! -d "$input/lib/pkgconfig" ] || export PKG_CONFIG_PATH+=":$input/lib/pkgconfig"
  [ ! -f "$input/nix-support/setup-hook" ] || . "$input/nix-support/setup-hook"
done

runHook() { eval "${!1}"; }

substituteInPlace() {
  local file=$1 text
  IFS= read -rd '' text <"$file" || true
  shift
  while [ $# -gt 0 ]; do
    if [[ $1 == --replace-fail && $text != *"$2"* ]]; then
      echo "substituteInPlace: $file does not contain '$2'" >&2
      return 1
    fi
    text=${text//"$2"/"$3"}
    shift 3
  done
  printf %s "$text" >"$file"
}

unpackPhase() {
  mkdir source
  if [ -d "$src" ]; then cp -r "$src/." source; else tar -xf "$src" -C source --strip-components=1 --no-same-owner; fi
  chmod -R u+w source
  cd source
}

patchPhase() { for patch in $patches; do patch -p1 <"$patch"; done; }
configurePhase() { [ ! -x configure ] || ./configure --prefix="$out" $configureFlags; }
buildPhase() { [ ! -f Makefile ] || make $makeFlags $buildFlags; }
installPhase() { make $makeFlags $installFlags install; }

if [ -n "$buildCommandPath" ]; then
  . "$buildCommandPath"
elif [ -n "$buildCommand" ]; then
  eval "$buildCommand"
else
  for step in Unpack Patch Configure Build Install; do
    phase=${step,}Phase skip=dont$step
    [ -z "${!skip}" ] || continue
    eval "${!phase:-runHook pre$step; $phase; runHook post$step}"
  done
fi
