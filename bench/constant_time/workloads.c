/* Constant-time work of different shapes: workloads SEED NAME ROUNDS */
#include <gmp.h>
#include <nettle/sha3.h>
#include <openssl/evp.h>
#include <secp256k1.h>
#include <sodium.h>
#include <string.h>

#include "vestigia.h"

static unsigned char key[32], text[1 << 16], out[1 << 16];

static void blake2b(void) { crypto_generichash(out, 64, text, sizeof text, key, sizeof key); }

static void sha3(void) {
  struct sha3_256_ctx state;
  sha3_256_init(&state);
  sha3_256_update(&state, sizeof key, key);
  sha3_256_update(&state, sizeof text, text);
}

static void secp256k1(void) {
  static secp256k1_context *context;
  if (!context) context = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
  out[0] = secp256k1_ec_pubkey_create(context, (secp256k1_pubkey *)text, key);
}

static void modexp(void) {
  static mp_limb_t base[16] = {3}, modulus[16], scratch[4096];
  memset(modulus, 0xef, sizeof modulus);
  mpn_sec_powm((mp_limb_t *)out, base, 16, (mp_limb_t *)key, 256, modulus, 16, scratch);
}

static void x25519(void) { crypto_scalarmult_base(out, key); }

static void ed25519(void) {
  size_t size = 64;
  EVP_MD_CTX *context = EVP_MD_CTX_new();
  EVP_DigestSignInit(context, NULL, NULL, NULL, EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key, sizeof key));
  EVP_DigestSign(context, out, &size, text, 32);
}

int main(int argc, char **argv) {
  static const struct { const char *name; void (*run)(void); } all[] = {
      {"blake2b", blake2b}, {"sha3", sha3},     {"secp256k1", secp256k1},
      {"modexp", modexp},   {"x25519", x25519}, {"ed25519", ed25519},
  };
  if (argc != 4 || sodium_init() < 0) return 64;
  crypto_generichash(key, sizeof key, (unsigned char *)argv[1], strlen(argv[1]), NULL, 0);
  int rounds = atoi(argv[3]);
  vestigia_secret(key, sizeof key);
  for (size_t i = 0; i < sizeof all / sizeof *all; i++)
    for (int round = 0; round < rounds && !strcmp(argv[2], all[i].name); round++) all[i].run();
  return 0;
}
