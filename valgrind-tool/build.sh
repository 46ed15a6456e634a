#!/bin/sh
# Links the tool against a stock valgrind's static libraries. vestigia and Nix both build it through this script.
#
#   build.sh OUTPUT PLATFORM LOAD_ADDRESS HEADERS LIBRARIES COMPILER [FLAG...]
#
# PLATFORM, such as amd64-linux, and LOAD_ADDRESS are valgrind.pc's `platform` and `valt_load_address`.
set -eu
output=$1 platform=$2 load_address=$3 headers=$4 libraries=$5
shift 5
sources=$(dirname "$0")
arch=${platform%-linux}

case $arch in
  arm) set -- "$@" -marm ;; # As valgrind's own code, whose macros assume it.
  x86) set -- "$@" -mpreferred-stack-boundary=2 ;; # Generated code does not align the stack for a call.
  arm64) set -- "$@" -mno-outline-atomics ;; # They would call into the C library, which a tool lacks.
esac

# Defining __wrap_NAME in a source file puts it in place of valgrind's NAME, which stays at hand as __real_NAME.
wraps=$(cat "$sources"/*.c | grep -o '__wrap_[A-Za-z0-9_]*' | sort -u | sed 's/__wrap_/-Wl,--wrap=/')

# shellcheck disable=SC2086  # each of $wraps is a word
exec "$@" -O2 -std=gnu11 -fno-strict-aliasing -fno-stack-protector -fno-builtin -fno-pie -U_FORTIFY_SOURCE \
  "-DVGA_$arch=1" -DVGO_linux=1 "-DVGP_${arch}_linux=1" "-DVGPV_${arch}_linux_vanilla=1" -isystem "$headers" \
  "$sources"/*.c -o "$output" -static -no-pie -nodefaultlibs -nostartfiles -u _start $wraps \
  "-Wl,-Ttext-segment=$load_address" \
  "$libraries/libcoregrind-$platform.a" "$libraries/libvex-$platform.a" -lgcc "$libraries/libgcc-sup-$platform.a"
