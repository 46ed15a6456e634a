# One audit, three levels. `result/report.html` is its page. Beside each check stands a broken twin that must fail.
{ pkgs, vestigia }:
let
  inherit (vestigia) auditOf verifyOf;
in
auditOf {
  name = "wireguard";
  checks = [
    (auditOf {
      name = "design";
      checks = [
        (verifyOf {
          name = "handshake";
          model = ./handshake.vp;
        })
        (verifyOf {
          name = "handshake-broken";
          model = ./handshake-broken.vp;
          expect = "c1c1a0a0a0a0f0f0";
        })
      ];
    })
    (auditOf {
      name = "nonces";
      checks = import ./nonces { inherit pkgs vestigia; };
    })
    (auditOf {
      name = "constant-time";
      checks = import ./constant-time { inherit pkgs vestigia; };
    })
  ];
}
