# WireGuard's three primitives as real libraries implement them, each beside a harness that misuses its result.
{ pkgs, vestigia }:
let
  twins =
    name:
    { library, lib, function, leak }:
    let
      check =
        suffix: flags: expect:
        vestigia.checkOf {
          name = name + suffix;
          harness = vestigia.harnessOf {
            name = name + suffix;
            sources = [ ./${name}.c ];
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
      "${name}-leaky" = check "-leaky" [ "-DLEAKY" ] [ leak ];
    };
in
pkgs.lib.concatMapAttrs twins {
  x25519 = {
    library = pkgs.libsodium;
    lib = "sodium";
    function = "crypto_scalarmult";
    leak.function = "is_zero";
  };
  chacha20poly1305 = {
    library = pkgs.libsodium;
    lib = "sodium";
    function = "crypto_aead_chacha20poly1305_ietf_encrypt_detached";
    leak.callers = [ { function = "tags_differ"; } ];
  };
  blake2s = {
    library = pkgs.openssl;
    lib = "crypto";
    function = "HMAC";
    leak.function = "log_key";
  };
}
