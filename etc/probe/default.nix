# The tools' own check. Each gate names its exact findings, so it fails on a missed leak and on a false one.
{ vestigia }:
let
  inherit (vestigia) checkOf diffOf traceOf verifyOf;

  harnessFor =
    target:
    vestigia.harnessOf {
      name = "probe";
      sources = [ ./harness.c ];
      flags = [ "-O2" ];
      inherit target;
    };
  harness = harnessFor null;
  x86_64 = harnessFor "x86_64";
  aarch64 = harnessFor "aarch64";
  runs = [ [ "10" ] [ "21" ] ];

  planted = kind: function: { inherit kind function; };
  seenByBoth = [
    (planted "control" "branch")
    (planted "address" "lookup")
    (planted "operand" "divide")
    (planted "address" "prefetch")
  ];
  # The finding lies in the C library, whose name for `write` varies.
  seenByTaint = [ { kind = "syscall"; callers = [ { function = "output"; } ]; } ];
  seenBy = instruments: map (finding: finding // { inherit instruments; });
  outside = [ (planted "outside" "float_divide") ];
in
vestigia.auditOf {
  name = "probe";
  checks = [
    (traceOf {
      name = "taint";
      inherit harness;
      runs = [ (builtins.head runs) ];
      expect = seenByBoth ++ seenByTaint;
    })
    (diffOf {
      name = "differential-x86_64";
      harness = x86_64;
      inherit runs;
      expect = seenByBoth;
    })
    (diffOf {
      name = "differential-aarch64";
      harness = aarch64;
      inherit runs;
      expect = seenByBoth;
    })
    (diffOf {
      name = "intel-doitm";
      harness = x86_64;
      inherit runs;
      contract = "intel-doitm";
      expect = seenByBoth ++ outside;
    })
    (diffOf {
      name = "arm-dit";
      harness = aarch64;
      inherit runs;
      contract = "arm-dit";
      expect = seenByBoth ++ outside;
    })
    (checkOf {
      name = "leaks";
      inherit harness;
      seeds = 2;
      expect = seenBy [ "taint" "differential" ] seenByBoth ++ seenBy [ "taint" ] seenByTaint;
    })
    (checkOf {
      name = "twins";
      inherit harness;
      seeds = 2;
      args = [ "{seed}" "clean" ];
      mustReach = map (leak: "${leak}_twin") [ "branch" "lookup" "divide" "output" "prefetch" "float_divide" ];
    })
    (verifyOf {
      name = "model";
      model = ./model.vp;
      expect = "c0a0";
    })
    (verifyOf {
      name = "model-broken";
      model = ./model-broken.vp;
      expect = "c1a1";
    })
    (verifyOf {
      name = "law";
      law = ./law.c;
    })
    (verifyOf {
      name = "law-broken";
      law = ./law-broken.c;
      expect = [ { kind = "assertion"; } ];
    })
  ];
}
