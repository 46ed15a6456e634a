/* Sealing a transport packet and comparing its tag, in libsodium. With -DLEAKY, the C library compares the tag. */
#include <sodium.h>
#include <string.h>
#include <vestigia.h>

enum { PACKET_SIZE = 1420, TAG_SIZE = 16 };

__attribute__((noinline)) int tags_differ(const unsigned char *a, const unsigned char *b) {
#ifdef LEAKY
  volatile size_t size = TAG_SIZE; /* Keeps the compiler from inlining it. */
  return memcmp(a, b, size) != 0;
#else
  return crypto_verify_16(a, b) != 0;
#endif
}

int main(int argc, char **argv) {
  unsigned char key[32], packet[PACKET_SIZE], tag[TAG_SIZE], forged[TAG_SIZE] = {0}, nonce[12] = {[4] = 1};
  if (argc != 2 || sodium_init() < 0) return 2;
  crypto_hash_sha256(key, (unsigned char *)argv[1], strlen(argv[1]));
  randombytes_buf_deterministic(packet, sizeof packet, key);

  vestigia_secret(key, sizeof key);
  vestigia_secret(packet, sizeof packet);
  crypto_aead_chacha20poly1305_ietf_encrypt_detached(packet, tag, NULL, packet, sizeof packet, NULL, 0, NULL,
                                                     nonce, key);
  int refused = tags_differ(tag, forged);
  vestigia_public(&refused, sizeof refused);
  return !refused;
}
