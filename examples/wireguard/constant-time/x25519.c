/* The handshake's key agreement, in libsodium. With -DLEAKY, the check for a zero result returns early. */
#include <sodium.h>
#include <string.h>
#include <vestigia.h>

__attribute__((noinline)) int is_zero(const unsigned char *bytes, size_t size) {
#ifdef LEAKY
  for (size_t i = 0; i < size; i++)
    if (bytes[i]) return 0;
  return 1;
#else
  return sodium_is_zero(bytes, size);
#endif
}

int main(int argc, char **argv) {
  unsigned char private_key[32], public_key[32], shared[32], peer[32];
  unsigned char peer_private[32] = "the peer's fixed private key";
  if (argc != 2 || sodium_init() < 0 || crypto_scalarmult_base(peer, peer_private)) return 2;
  crypto_hash_sha256(private_key, (unsigned char *)argv[1], strlen(argv[1]));

  vestigia_secret(private_key, sizeof private_key);
  int failed = crypto_scalarmult_base(public_key, private_key);
  failed |= crypto_scalarmult(shared, private_key, peer);
  failed |= is_zero(shared, sizeof shared);
  vestigia_public(&failed, sizeof failed);
  return failed != 0;
}
