/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SHA3, SHA512, DIT and the few instructions of SVE that glibc copies memory with, after Arm's reference manual. Also
 * the questions about the CPU. */
#include "decoder.h"
#ifdef VGA_arm64

const UInt emulated_hwcaps = VEX_HWCAPS_ARM64_ATOMICS;

enum { ZERO_OR_STACK = 31, VECTOR_BYTES = 16 };

static UInt field(UInt code, Int lowest, Int width) { return code >> lowest & ((1 << width) - 1); }

/* These take the lowest bit of the field that names the register. */

static Int vector_offset(UInt code, Int at) { return GUEST(Q0) + field(code, at, 5) * sizeof(V128); }

static IRExpr *vector(UInt code, Int at) { return get_register(vector_offset(code, at), Ity_V128); }

static IRExpr *general(UInt code, Int at, IRExpr *register_31) {
  UInt number = field(code, at, 5);
  return number == ZERO_OR_STACK ? register_31 : get_register(GUEST(X0) + number * sizeof(ULong), Ity_I64);
}

static void put_general(UInt code, IRExpr *value) {
  if (field(code, 0, 5) != ZERO_OR_STACK) put_register(GUEST(X0) + field(code, 0, 5) * sizeof(ULong), value);
}

static IRExpr *rotated(IRExpr *lanes, UInt right) {
  if (!right) return lanes;
  return bit_or(binary(Iop_ShrN64x2, lanes, byte(right)), binary(Iop_ShlN64x2, lanes, byte(64 - right)));
}

static void eor3(UInt code) {
  put_register(vector_offset(code, 0), bit_xor(bit_xor(vector(code, 5), vector(code, 16)), vector(code, 10)));
}

static void bcax(UInt code) {
  put_register(vector_offset(code, 0), bit_xor(vector(code, 5), bit_and_not(vector(code, 16), vector(code, 10))));
}

static void rax1(UInt code) { put_register(vector_offset(code, 0), bit_xor(vector(code, 5), rotated(vector(code, 16), 63))); }

static void xar(UInt code) {
  put_register(vector_offset(code, 0), rotated(bit_xor(vector(code, 5), vector(code, 16)), field(code, 10, 6)));
}

/* The functions of FIPS 180-4, section 4.1.3. */
static ULong big_sigma0(ULong x) { return rotate64(x, 28) ^ rotate64(x, 34) ^ rotate64(x, 39); }
static ULong big_sigma1(ULong x) { return rotate64(x, 14) ^ rotate64(x, 18) ^ rotate64(x, 41); }
static ULong sigma0(ULong x) { return rotate64(x, 1) ^ rotate64(x, 8) ^ x >> 7; }
static ULong sigma1(ULong x) { return rotate64(x, 19) ^ rotate64(x, 61) ^ x >> 6; }

enum { SHA512H, SHA512H2, SHA512SU1, SHA512SU0 };

static V128 sha512_step(V128 d, V128 n, V128 m, UWord step) {
  ULong *w = d.w64, *x = n.w64, *y = m.w64;
  if (step == SHA512H) {
    w[1] += sha_choice(y[1], x[0], x[1]) + big_sigma1(y[1]);
    w[0] += sha_choice(w[1] + y[0], y[1], x[0]) + big_sigma1(w[1] + y[0]);
  } else if (step == SHA512H2) {
    w[1] += sha_majority(x[0], y[1], y[0]) + big_sigma0(y[0]);
    w[0] += sha_majority(w[1], y[0], y[1]) + big_sigma0(w[1]);
  } else if (step == SHA512SU1) {
    for (Int lane = 0; lane < 2; lane++) w[lane] += sigma1(x[lane]) + y[lane];
  } else {
    w[0] += sigma0(w[1]);
    w[1] += sigma0(x[0]);
  }
  return d;
}

static void sha512(UInt code) {
  Int d = vector_offset(code, 0);
  emit_mixer(sha512_step, field(code, 10, 2), d, d, vector_offset(code, 5), vector_offset(code, 16));
}

static void sha512su0(UInt code) {
  Int d = vector_offset(code, 0), n = vector_offset(code, 5);
  emit_mixer(sha512_step, SHA512SU0, d, d, n, n);
}

/* The mode of data-independent timing, and the barrier against speculation, change nothing that is audited. */
static void nothing(UInt code) {}

static void read_timing_mode(UInt code) { put_general(code, word(0)); }

static void read_identity(UInt code) { put_general(code, word(cpu_answer(code & ~31U, 0)->words[0])); }

/* SVE's vectors have 128 bits here, so they are NEON's. The only predicates that can be made are true up to some byte,
 * so each is kept as a count, in registers that VEX uses only while it flushes the instruction cache. */
static Int predicate_offset(UInt number) { return GUEST(CMSTART) + number; }
_Static_assert(__builtin_offsetof(VexGuestArchState, guest_CMLEN) == __builtin_offsetof(VexGuestArchState, guest_CMSTART) + 8,
               "sixteen predicates need sixteen bytes");

static IRExpr *is_below(IRExpr *a, IRExpr *b) { return binary(Iop_CmpLT64U, a, b); }

static void cntb(UInt code) { put_general(code, word(VECTOR_BYTES * (field(code, 16, 4) + 1))); }

static void ptrue(UInt code) { put_register(predicate_offset(field(code, 0, 4)), byte(VECTOR_BYTES)); }

static void whilelo(UInt code) {
  enum { NEGATIVE = 8, ZERO = 4, CARRY = 2 };
  IRExpr *first = general(code, 5, word(0)), *limit = general(code, 16, word(0));
  IRExpr *has_any = is_below(first, limit), *count = choose(has_any, binary(Iop_Sub64, limit, first), NULL);
  IRExpr *lacks_some = is_below(count, word(VECTOR_BYTES));
  put_register(predicate_offset(field(code, 0, 4)), resize(choose(lacks_some, count, word(VECTOR_BYTES)), Ity_I8));

  IRExpr *flags = bit_or(choose(has_any, word(NEGATIVE), word(ZERO)), choose(lacks_some, word(CARRY), NULL));
  put_register(GUEST(CC_OP), word(0)); /* The flags themselves are in the first operand. */
  put_register(GUEST(CC_DEP1), binary(Iop_Shl64, flags, byte(28)));
  put_register(GUEST(CC_DEP2), word(0));
  put_register(GUEST(CC_NDEP), word(0));
}

/* VEX has no guarded accesses on this architecture, so a byte that is masked out goes just below the stack. */
static void transfer_bytes(UInt code, Bool is_store) {
  IRExpr *stack = get_register(GUEST(XSP), Ity_I64), *base = general(code, 5, stack);
  IRExpr *nowhere = binary(Iop_Sub64, stack, word(1));
  IRExpr *count = resize(get_register(predicate_offset(field(code, 10, 3)), Ity_I8), Ity_I64);
  Word vectors = (Int)(code << 12) >> 28;
  for (Int i = 0; i < VECTOR_BYTES; i++) {
    IRExpr *is_active = is_below(word(i), count);
    IRExpr *address = choose(is_active, binary(Iop_Add64, base, word(vectors * VECTOR_BYTES + i)), nowhere);
    Int lane = vector_offset(code, 0) + i;
    if (is_store) emit(IRStmt_Store(Iend_LE, address, choose(is_active, get_register(lane, Ity_I8), NULL)));
    else put_register(lane, choose(is_active, atom_of(IRExpr_Load(Iend_LE, Ity_I8, address)), NULL));
  }
}

static void ld1b(UInt code) { transfer_bytes(code, False); }

static void st1b(UInt code) { transfer_bytes(code, True); }

/* prfm and prfum, and dc and ic by address. */
static void watch_prefetch(UInt code) {
  Bool has_index = (code & 0xffe00c00) == 0xf8a00800;
  if (has_index || (code & 0xffc00000) == 0xf9800000 || (code & 0xffe00c00) == 0xf8800000)
    emit_prefetch(general(code, 5, word(0)));
  if (has_index) emit_prefetch(bit_and(general(code, 16, word(0)), word(field(code, 13, 1) ? -1 : 0xffffffff)));
  if ((code & 0xfffff000) == 0xd50b7000) emit_prefetch(general(code, 0, word(0)));
}

static const struct {
  UInt mask, bits;
  void (*emit)(UInt code);
} encodings[] = {
    {0xffe08000, 0xce000000, eor3},
    {0xffe08000, 0xce200000, bcax},
    {0xffe0fc00, 0xce608c00, rax1},
    {0xffe00000, 0xce800000, xar},
    {0xffe0f000, 0xce608000, sha512}, /* rax1 has the fourth of its encodings. */
    {0xfffffc00, 0xcec08000, sha512su0},
    {0xfffffeff, 0xd503405f, nothing}, /* msr dit, #0 or #1 */
    {0xffffffe0, 0xd51b42a0, nothing}, /* msr dit, Xt */
    {0xffffffff, 0xd50330ff, nothing}, /* sb */
    {0xffffffe0, 0xd53b42a0, read_timing_mode},
    {0xfffff800, 0xd5380000, read_identity}, /* mrs of midr_el1 and the id_*_el1, which Linux emulates. */
    {0xfff0ffe0, 0x0420e3e0, cntb},
    {0xfffffff0, 0x2518e3e0, ptrue},
    {0xffe0fc10, 0x25201c00, whilelo},
    {0xfff0e000, 0xa400a000, ld1b},
    {0xfff0e000, 0xe400e000, st1b},
};

Int decode_extension(const UChar *bytes, Addr address) {
  UInt code = *(const UInt *)bytes;
  watch_prefetch(code);
  for (SizeT i = 0; i < COUNT_OF(encodings); i++)
    if ((code & encodings[i].mask) == encodings[i].bits) {
      encodings[i].emit(code);
      return sizeof code;
    }
  return 0;
}

#endif
