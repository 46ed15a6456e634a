# Laws about libsrtp's two replay windows, on its unmodified source. Each must hold, and each mutant must break one.
{ pkgs, vestigia }:
let
  onSource = name: law: source: expect: vestigia.verifyOf {
    inherit name law expect;
    flags = [ "-I${source}" "-I${source}/include" "-I${source}/crypto/include" ];
    timeout = 900;
  };

  proof = name: law: onSource name law vestigia.libsrtpSource "pass";

  # A piece of one line of a file, and what replaces it.
  mutant = name: law: file: from: to:
    onSource name law (pkgs.runCommand "libsrtp-${name}-source" { inherit from to; } ''
      cp -r --no-preserve=mode ${vestigia.libsrtpSource} $out
      substituteInPlace $out/${file} --replace-fail "$from" "$to"
    '') [ { kind = "assertion"; } ];
in
vestigia.auditOf {
  name = "libsrtp";
  checks = [
    (proof "rtcp" ./rtcp-law.c)
    (mutant "rtcp-shifted-too-far" ./rtcp-law.c "crypto/replay/rdb.c"
      "v128_left_shift(&rdb->bitmask, delta);" "v128_left_shift(&rdb->bitmask, delta + 1);")
    (proof "rtp" ./rtp-law.c)
    (mutant "rtp-newest-accepted" ./rtp-law.c "crypto/replay/rdbx.c" "if (delta > 0) {" "if (delta >= 0) {")
  ];
}
