# Laws about WireGuard's nonces, on Linux's own send.c and receive.c. Each must hold, and each mutant must break one.
{ pkgs, vestigia }:
let
  inherit (pkgs) lib;
  kernel = vestigia.wireguardSource;

  # kernel.h stands in for all the headers that the two files ask Linux for.
  emptyHeaders = pkgs.runCommand "wireguard-empty-headers" { } ''
    for header in $(sed -n 's/^#include <\(.*\)>.*/\1/p' ${kernel}/*.h ${kernel}/{send,receive}.c); do
      install -D -m 444 /dev/null $out/$header
    done
  '';

  onKernel = name: law: source: expect: vestigia.verifyOf {
    inherit law expect;
    name = "wireguard-${name}";
    flags = [
      "-I${source}"
      "-I${emptyHeaders}"
      "-fno-strict-overflow" # As Linux is built.
      "-fno-strict-aliasing"
      "-Wno-implicit-function-declaration"
      "-Wno-int-conversion"
    ];
    timeout = 900;
  };

  broken = [ { kind = "assertion"; } ];

  # The proof for one kernel file, and a gate for each of its mutants: a piece of one line, and what replaces it.
  withMutants = stem: law: mutants:
    {
      ${stem} = onKernel stem law kernel "pass";
    }
    // builtins.listToAttrs (lib.mapAttrsToList (mutation: { from, to }: rec {
      name = "${stem}-mutant-${mutation}";
      value = onKernel name law (pkgs.runCommand "wireguard-${name}-source" { inherit from to; } ''
        cp -r --no-preserve=mode ${kernel} $out
        substituteInPlace $out/${stem}.c --replace-fail "$from" "$to"
      '') broken;
    }) mutants);

  senders = count: expect: vestigia.verifyOf {
    inherit expect;
    name = "wireguard-senders-${toString count}";
    law = ./senders-law.c;
    flags = [ "-DSENDERS=${toString count}" ];
    timeout = 900;
  };
in
withMutants "send" ./send-law.c {
  limit-issued = { from = "nonce >= REJECT_AFTER_MESSAGES"; to = "nonce > REJECT_AFTER_MESSAGES"; };
  counter-stuck = { from = "atomic64_inc_return("; to = "atomic64_read("; };
  nonce-32-bits = { from = "atomic64_inc_return("; to = "(u32)atomic64_inc_return("; };
  key-never-retired = { from = "WRITE_ONCE(keypair->sending.is_valid, false);"; to = ";"; };
}
// withMutants "receive" ./receive-law.c {
  limit-accepted = { from = "their_counter >= REJECT_AFTER_MESSAGES"; to = "their_counter > REJECT_AFTER_MESSAGES"; };
  newest-word-cleared = { from = "for (i = 1; i <= top; ++i)"; to = "for (i = 0; i <= top; ++i)"; };
  window-too-wide = { from = "(COUNTER_WINDOW_SIZE + their_counter)"; to = "(COUNTER_WINDOW_SIZE + 1 + their_counter)"; };
  one-word-too-many = { from = "for (i = 1; i <= top; ++i)"; to = "for (i = 1; i <= top + 1; ++i)"; };
}
// {
  senders-8130 = senders 8130 "pass";
  senders-8131 = senders 8131 broken;
}
