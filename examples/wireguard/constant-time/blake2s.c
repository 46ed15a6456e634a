/* One step of the handshake's key derivation, HMAC-BLAKE2s, in OpenSSL. With -DLEAKY, the key is then formatted for a
 * log through a table. */
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>
#include <vestigia.h>

char logged[64];

__attribute__((noinline)) void log_key(const unsigned char key[32]) {
  for (int i = 0; i < 64; i++) logged[i] = "0123456789abcdef"[key[i / 2] >> (i % 2 ? 0 : 4) & 15];
}

int main(int argc, char **argv) {
  unsigned char chaining_key[32], input[32], derived[32];
  if (argc != 2) return 2;
  SHA256((unsigned char *)argv[1], strlen(argv[1]), chaining_key);
  SHA256(chaining_key, sizeof chaining_key, input);

  vestigia_secret(chaining_key, sizeof chaining_key);
  vestigia_secret(input, sizeof input);
  if (!HMAC(EVP_blake2s256(), chaining_key, sizeof chaining_key, input, sizeof input, derived, NULL)) return 2;
#ifdef LEAKY
  log_key(derived);
#endif
  return 0;
}
