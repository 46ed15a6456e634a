# WireGuard's three primitives as real libraries implement them, each beside a harness that misuses its result.
{ pkgs, vestigia }:
let
  twins =
    name: source: library: lib: function: leak:
    let
      check =
        suffix: flags: expect:
        vestigia.checkOf {
          name = name + suffix;
          harness = vestigia.harnessOf {
            name = name + suffix;
            sources = [ source ];
            flags = [ "-O2" ] ++ flags;
            buildInputs = [ library ];
            libs = [ lib ];
          };
          mustReach = [ function ];
          inherit expect;
        };
    in
    {
      ${name} = check "" [ ] "pass";
      "${name}-leaky" = check "-leaky" [ "-DLEAKY" ] leak;
    };
in
twins "x25519" ./x25519.c pkgs.libsodium "sodium" "crypto_scalarmult" [ { function = "is_zero"; } ]
// twins "chacha20poly1305" ./chacha20poly1305.c pkgs.libsodium "sodium" "crypto_aead_chacha20poly1305_ietf_encrypt_detached" "fail"
// twins "blake2s" ./blake2s.c pkgs.openssl "crypto" "HMAC" [ { function = "log_key"; } ]
