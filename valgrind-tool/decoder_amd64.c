/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SHA-NI, and VAES and VPCLMULQDQ on 256 bits, after volume 2 of Intel's manual. */
#include "decoder.h"
#ifdef VGA_amd64

const UInt emulated_hwcaps = VEX_HWCAPS_AMD64_SSE3 | VEX_HWCAPS_AMD64_SSSE3 | VEX_HWCAPS_AMD64_CX16 |
                             VEX_HWCAPS_AMD64_LZCNT | VEX_HWCAPS_AMD64_AVX | VEX_HWCAPS_AMD64_BMI | VEX_HWCAPS_AMD64_AVX2 |
                             VEX_HWCAPS_AMD64_RDRAND | VEX_HWCAPS_AMD64_RDSEED;

/* The instructions of SHA-1 keep their words from the top lane down. */

static V128 sha1rnds4(V128 state, V128 message, V128 unused, UWord stage) {
  static const UInt constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
  UInt a = state.w32[3], b = state.w32[2], c = state.w32[1], d = state.w32[0], e = 0;
  for (Int lane = 3; lane >= 0; lane--) {
    UInt f = stage == 0 ? sha_choice(b, c, d) : stage == 2 ? sha_majority(b, c, d) : b ^ c ^ d;
    UInt next = f + rotate32(a, 27) + message.w32[lane] + e + constants[stage];
    e = d, d = c, c = rotate32(b, 2), b = a, a = next;
  }
  return (V128){.w32 = {d, c, b, a}};
}

static V128 sha1nexte(V128 a, V128 b, V128 unused, UWord variant) {
  b.w32[3] += rotate32(a.w32[3], 2);
  return b;
}

static V128 sha1msg1(V128 a, V128 b, V128 unused, UWord variant) {
  return (V128){.w64 = {a.w64[0] ^ b.w64[1], a.w64[1] ^ a.w64[0]}};
}

static V128 sha1msg2(V128 a, V128 b, V128 unused, UWord variant) {
  for (Int lane = 3; lane >= 0; lane--) a.w32[lane] = rotate32(a.w32[lane] ^ (lane ? b.w32[lane - 1] : a.w32[3]), 31);
  return a;
}

static V128 sha256rnds2(V128 cdgh, V128 abef, V128 message, UWord variant) {
  UInt a = abef.w32[3], b = abef.w32[2], e = abef.w32[1], f = abef.w32[0];
  UInt c = cdgh.w32[3], d = cdgh.w32[2], g = cdgh.w32[1], h = cdgh.w32[0];
  for (Int round = 0; round < 2; round++) {
    UInt t1 = h + (rotate32(e, 6) ^ rotate32(e, 11) ^ rotate32(e, 25)) + sha_choice(e, f, g) + message.w32[round];
    UInt t2 = (rotate32(a, 2) ^ rotate32(a, 13) ^ rotate32(a, 22)) + sha_majority(a, b, c);
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  return (V128){.w32 = {f, e, b, a}};
}

static V128 sha256msg1(V128 a, V128 b, V128 unused, UWord variant) {
  for (Int lane = 0; lane < 4; lane++) {
    UInt w = lane < 3 ? a.w32[lane + 1] : b.w32[0];
    a.w32[lane] += rotate32(w, 7) ^ rotate32(w, 18) ^ w >> 3;
  }
  return a;
}

static V128 sha256msg2(V128 a, V128 b, V128 unused, UWord variant) {
  for (Int lane = 0; lane < 4; lane++) {
    UInt w = lane < 2 ? b.w32[lane + 2] : a.w32[lane - 2];
    a.w32[lane] += rotate32(w, 17) ^ rotate32(w, 19) ^ w >> 10;
  }
  return a;
}

/* VEX's own renderings of the 128-bit forms. */
extern void amd64g_dirtyhelper_AES(void *state, HWord opcode, HWord result_offset, HWord key_offset, HWord block_offset);
extern ULong amd64g_calculate_pclmul(ULong a, ULong b, ULong wants_high_half);

static V128 aes_round(V128 block, V128 key, V128 unused, UWord opcode) {
  V128 state[] = {block, key};
  amd64g_dirtyhelper_AES(state, opcode, 0, sizeof(V128), 0);
  return state[0];
}

enum { REX_B = 1, REX_X = 2, REX_R = 4, MAP_0F38 = 2, MAP_0F3A = 3, SCRATCH = 16, LANE = sizeof(V128) };

/* An instruction of the maps 0F38 and 0F3A, as far as it has been read. */
typedef struct {
  const UChar *start, *next;
  Addr address;
  Int segment; /* The offset of its base in the guest's state, or 0. */
  Bool has_short_address;
  UChar rex, map, opcode;
} Instruction;

static Int vector_register(Int number) { return GUEST(YMM0) + number * sizeof(V256); }

static IRExpr *general_register(Int number) { return get_register(GUEST(RAX) + number * sizeof(ULong), Ity_I64); }

static Int extended(const Instruction *in, Int field, Int rex_bit) { return (field & 7) | (in->rex & rex_bit ? 8 : 0); }

static IRExpr *read_address(Instruction *in, UChar modrm) {
  Int mode = modrm >> 6, base = modrm & 7;
  IRExpr *sum = word(0);
  Bool has_index_byte = base == 4;
  if (has_index_byte) {
    UChar sib = *in->next++;
    Int index = extended(in, sib >> 3, REX_X);
    if (index != 4) sum = binary(Iop_Shl64, general_register(index), byte(sib >> 6));
    base = sib & 7;
  }
  Bool has_base = mode != 0 || base != 5;
  Long displacement = 0;
  if (mode == 1) displacement = (signed char)*in->next++;
  if (mode == 2 || !has_base) displacement = *(const Int *)in->next, in->next += 4;
  if (has_base) sum = binary(Iop_Add64, general_register(extended(in, base, REX_B)), sum);
  /* Relative to the next instruction. All of the map 0F3A end with one byte more. */
  if (!has_base && !has_index_byte) displacement += in->address + (in->next - in->start) + (in->map == MAP_0F3A);
  sum = binary(Iop_Add64, sum, word(displacement));
  if (in->has_short_address) sum = unary(Iop_32Uto64, unary(Iop_64to32, sum));
  return in->segment ? binary(Iop_Add64, sum, get_register(in->segment, Ity_I64)) : sum;
}

/* Offsets in the guest's state. An operand in memory is first loaded into a register that only VEX has. */
typedef struct {
  Int destination, source;
  UChar immediate;
} Operands;

static Operands read_operands(Instruction *in, Int lanes) {
  UChar modrm = *in->next++;
  Operands operands = {vector_register(extended(in, modrm >> 3, REX_R)), vector_register(extended(in, modrm, REX_B))};
  if (modrm < 0xc0) {
    IRExpr *address = read_address(in, modrm);
    operands.source = vector_register(SCRATCH);
    for (Int at = 0; at < lanes * LANE; at += LANE)
      put_register(operands.source + at, atom_of(IRExpr_Load(Iend_LE, Ity_V128, binary(Iop_Add64, address, word(at)))));
  }
  if (in->map == MAP_0F3A) operands.immediate = *in->next++;
  return operands;
}

static Bool decode_sha(Instruction *in) {
  static Mixer *const from_c8[] = {sha1nexte, sha1msg1, sha1msg2, sha256rnds2, sha256msg1, sha256msg2};
  Mixer *mixer;
  if (in->map == MAP_0F3A && in->opcode == 0xcc) mixer = sha1rnds4;
  else if (in->map == MAP_0F38 && in->opcode >= 0xc8 && in->opcode <= 0xcd) mixer = from_c8[in->opcode - 0xc8];
  else return False;
  Operands o = read_operands(in, 1);
  Int third = o.source;
  if (mixer == sha256rnds2) { /* It also reads xmm0, but only the low half. */
    third = vector_register(SCRATCH) + LANE;
    put_register(third, unary(Iop_64UtoV128, get_register(vector_register(0), Ity_I64)));
  }
  emit_mixer(mixer, o.immediate & 3, o.destination, o.destination, o.source, third);
  return True;
}

static IRExpr *carryless_product(IRExpr *a, IRExpr *b, Bool wants_high_half) {
  IRExpr **arguments = mkIRExprVec_3(a, b, word(wants_high_half));
  return atom_of(mkIRExprCCall(Ity_I64, 0, "amd64g_calculate_pclmul", amd64g_calculate_pclmul, arguments));
}

/* Each does to both lanes what its 128-bit form does to one. `first` is the register that the VEX prefix names. */
static Bool decode_wide(Instruction *in, Int first) {
  Bool is_aes = in->map == MAP_0F38 && in->opcode >= 0xdc && in->opcode <= 0xdf;
  if (!is_aes && (in->map != MAP_0F3A || in->opcode != 0x44)) return False;
  Operands o = read_operands(in, 2);
  for (Int at = 0; at < 2 * LANE; at += LANE) {
    if (is_aes) {
      emit_mixer(aes_round, in->opcode, o.destination + at, first + at, o.source + at, o.source + at);
    } else {
      IRExpr *a = get_register(first + at + (o.immediate & 1 ? 8 : 0), Ity_I64);
      IRExpr *b = get_register(o.source + at + (o.immediate & 16 ? 8 : 0), Ity_I64);
      put_register(o.destination + at, binary(Iop_64HLtoV128, carryless_product(a, b, True), carryless_product(a, b, False)));
    }
  }
  return True;
}

static void read_prefixes(Instruction *in) {
  for (; in->next < in->start + 8; in->next++) switch (*in->next) {
      case 0x26: case 0x2e: case 0x36: case 0x3e: break; /* Assemblers pad with these. */
      case 0x64: in->segment = GUEST(FS_CONST); break;
      case 0x65: in->segment = GUEST(GS_CONST); break;
      case 0x67: in->has_short_address = True; break;
      default: return;
    }
}

Int decode_extension(const UChar *code, Addr address) {
  Instruction in = {code, code, address};
  read_prefixes(&in);
  const UChar *at = in.next;
  if (at[0] == 0xc4) { /* VEX.256.66, whose register fields are inverted. */
    if ((at[2] & 7) != 5) return 0;
    in.rex = ~at[1] >> 5 & 7, in.map = at[1] & 31, in.opcode = at[3], in.next = at + 4;
    return decode_wide(&in, vector_register(~at[2] >> 3 & 15)) ? in.next - code : 0;
  }
  if ((at[0] & 0xf0) == 0x40) in.rex = *at++;
  if (at[0] != 0x0f || (at[1] != 0x38 && at[1] != 0x3a)) return decode_xgetbv(code, GUEST(RAX), GUEST(RDX));
  in.map = at[1] == 0x38 ? MAP_0F38 : MAP_0F3A, in.opcode = at[2], in.next = at + 3;
  return decode_sha(&in) ? in.next - code : 0;
}

#endif
