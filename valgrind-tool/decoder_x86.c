/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SHA-NI; on x86_64, VAES and VPCLMULQDQ on 256 bits; and on i686, AES-NI and PCLMULQDQ with the two moves of SSE4.1
 * that their users take for granted. */
#include "sha_ni.h"
#if defined(VGA_amd64) || defined(VGA_x86)

/* An operand in memory is first loaded into SCRATCH, a part of the guest's state that the program cannot see. */
#ifdef VGA_amd64
const UInt emulated_hwcaps = VEX_HWCAPS_AMD64_SSE3 | VEX_HWCAPS_AMD64_SSSE3 | VEX_HWCAPS_AMD64_CX16 |
                             VEX_HWCAPS_AMD64_LZCNT | VEX_HWCAPS_AMD64_AVX | VEX_HWCAPS_AMD64_BMI | VEX_HWCAPS_AMD64_AVX2 |
                             VEX_HWCAPS_AMD64_RDRAND | VEX_HWCAPS_AMD64_RDSEED;
#define GENERAL_REGISTER(number) (GUEST(RAX) + (number) * sizeof(UWord))
#define VECTOR_REGISTER(number) (GUEST(YMM0) + (number) * sizeof(V256))
#define SCRATCH GUEST(YMM16)
#else
const UInt emulated_hwcaps =
    VEX_HWCAPS_X86_MMXEXT | VEX_HWCAPS_X86_SSE1 | VEX_HWCAPS_X86_SSE2 | VEX_HWCAPS_X86_SSE3 | VEX_HWCAPS_X86_LZCNT;
#define GENERAL_REGISTER(number) (GUEST(EAX) + (number) * sizeof(UWord))
#define VECTOR_REGISTER(number) (GUEST(XMM0) + (number) * sizeof(V128))
#define SCRATCH GUEST(CMSTART) /* It begins four words that VEX does not keep from one instruction to the next. */
#endif
/* VEX's own renderings of the 128-bit forms. */
extern void amd64g_dirtyhelper_AES(void *state, HWord opcode, HWord result_offset, HWord key_offset, HWord block_offset);
extern void amd64g_dirtyhelper_AESKEYGENASSIST(void *state, HWord constant, HWord key_offset, HWord result_offset);
extern ULong amd64g_calculate_pclmul(ULong a, ULong b, ULong wants_high_half);

static V128 aes_round(V128 block, V128 key, V128 unused, UWord opcode) {
  V128 state[] = {block, key};
  amd64g_dirtyhelper_AES(state, opcode, 0, sizeof(V128), 0);
  return state[0];
}

static V128 aes_key_step(V128 key, V128 unused, V128 also_unused, UWord constant) {
  V128 state[] = {key, key};
  amd64g_dirtyhelper_AESKEYGENASSIST(state, constant, 0, sizeof(V128));
  return state[1];
}

enum { IS_64_BIT = sizeof(Addr) == 8, REX_B = 1, REX_X = 2, REX_R = 4, MAP_0F38 = 2, MAP_0F3A = 3, LANE = sizeof(V128) };

/* An instruction of the maps 0F38 and 0F3A, as far as it has been read. */
typedef struct {
  const UChar *start, *next;
  Addr address;
  Int segment; /* The offset of its base in the guest's state, or 0. */
  Bool has_short_address, has_66;
  UChar rex, map, opcode;
} Instruction;

static IRExpr *general_register(Int number) { return get_register(GENERAL_REGISTER(number), WORD); }

static IRExpr *plus(IRExpr *a, IRExpr *b) { return binary(WORD_OP(Add), a, b); }

static Int extended(const Instruction *in, Int field, Int rex_bit) { return (field & 7) | (in->rex & rex_bit ? 8 : 0); }

static IRExpr *read_address(Instruction *in, UChar modrm) {
  Int mode = modrm >> 6, base = modrm & 7;
  IRExpr *sum = word(0);
  Bool has_index_byte = base == 4;
  if (has_index_byte) {
    UChar sib = *in->next++;
    Int index = extended(in, sib >> 3, REX_X);
    if (index != 4) sum = binary(WORD_OP(Shl), general_register(index), byte(sib >> 6));
    base = sib & 7;
  }
  Bool has_base = mode != 0 || base != 5;
  Long displacement = 0;
  if (mode == 1) displacement = (signed char)*in->next++;
  if (mode == 2 || !has_base) displacement = *(const Int *)in->next, in->next += 4;
  if (has_base) sum = plus(general_register(extended(in, base, REX_B)), sum);
  /* Relative to the next instruction. All of the map 0F3A end with one byte more. */
  if (IS_64_BIT && !has_base && !has_index_byte)
    displacement += in->address + (in->next - in->start) + (in->map == MAP_0F3A);
  sum = plus(sum, word(displacement));
  if (in->has_short_address) sum = unary(Iop_32Uto64, unary(Iop_64to32, sum));
  return in->segment ? plus(sum, get_register(in->segment, Ity_I64)) : sum;
}

/* Offsets in the guest's state. */
typedef struct {
  Int destination, source;
  UChar immediate;
} Operands;

static Operands read_operands(Instruction *in, Int lanes) {
  UChar modrm = *in->next++;
  Operands operands = {VECTOR_REGISTER(extended(in, modrm >> 3, REX_R)), VECTOR_REGISTER(extended(in, modrm, REX_B))};
  if (modrm < 0xc0) {
    IRExpr *address = read_address(in, modrm);
    operands.source = SCRATCH;
    for (Int at = 0; at < lanes * LANE; at += LANE)
      put_register(operands.source + at, atom_of(IRExpr_Load(Iend_LE, Ity_V128, plus(address, word(at)))));
  }
  if (in->map == MAP_0F3A) operands.immediate = *in->next++;
  return operands;
}

static Bool decode_sha(Instruction *in) {
  Mixer *mixer;
  if (in->map == MAP_0F3A && in->opcode == 0xcc) mixer = sha1rnds4;
  else if (in->map == MAP_0F38 && in->opcode >= 0xc8 && in->opcode <= 0xcd) mixer = sha_mixers[in->opcode - 0xc8];
  else return False;
  Operands o = read_operands(in, 1);
  Int third = mixer == sha256rnds2 ? VECTOR_REGISTER(0) : o.source;
  emit_mixer(mixer, o.immediate & 3, o.destination, o.destination, o.source, third);
  return True;
}

static IRExpr *carryless_product(IRExpr *a, IRExpr *b, Bool wants_high_half) {
  IRExpr **arguments = mkIRExprVec_3(a, b, integer(Ity_I64, wants_high_half));
  return atom_of(mkIRExprCCall(Ity_I64, 0, "amd64g_calculate_pclmul", amd64g_calculate_pclmul, arguments));
}

/* A round of AES or a carry-less product, in each lane. `first` is the register that holds the first operand. */
static Bool decode_lanewise(Instruction *in, Int first, Int lanes) {
  Bool is_aes = in->map == MAP_0F38 && in->opcode >= 0xdc && in->opcode <= 0xdf;
  if (!is_aes && (in->map != MAP_0F3A || in->opcode != 0x44)) return False;
  Operands o = read_operands(in, lanes);
  for (Int at = 0; at < lanes * LANE; at += LANE) {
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

/* pextrd, or else pinsrd. */
static void decode_word_move(Instruction *in, Bool extracts) {
  UChar modrm = *in->next++;
  IRExpr *address = modrm < 0xc0 ? read_address(in, modrm) : NULL;
  Int lane = VECTOR_REGISTER(modrm >> 3 & 7) + (*in->next++ & 3) * sizeof(UInt), general = GENERAL_REGISTER(modrm & 7);
  if (!extracts) put_register(lane, address ? atom_of(IRExpr_Load(Iend_LE, Ity_I32, address)) : get_register(general, Ity_I32));
  else if (address) emit(IRStmt_Store(Iend_LE, address, get_register(lane, Ity_I32)));
  else put_register(general, get_register(lane, Ity_I32));
}

/* VEX has these for x86_64 only. */
static Bool decode_for_i686(Instruction *in) {
  Bool is_inverse_mix = in->map == MAP_0F38 && in->opcode == 0xdb;
  if (is_inverse_mix || (in->map == MAP_0F3A && in->opcode == 0xdf)) {
    Operands o = read_operands(in, 1);
    if (is_inverse_mix) emit_mixer(aes_round, in->opcode, o.destination, o.source, o.source, o.source);
    else emit_mixer(aes_key_step, o.immediate, o.destination, o.source, o.source, o.source);
    return True;
  }
  if (in->map == MAP_0F3A && (in->opcode == 0x16 || in->opcode == 0x22)) {
    decode_word_move(in, in->opcode == 0x16);
    return True;
  }
  return decode_lanewise(in, VECTOR_REGISTER(*in->next >> 3 & 7), 1);
}

/* The kernel has enabled every kind of register that the CPU has, which leaf 13 of cpuid lists. */
static Int decode_xgetbv(const UChar *code) {
  enum { AX = 0, DX = 2 };
  if (code[0] != 0x0f || code[1] != 0x01 || code[2] != 0xd0) return 0;
  put_register(GENERAL_REGISTER(AX), word(cpu_answer(13, 0)->words[0]));
  put_register(GENERAL_REGISTER(DX), word(0));
  return 3;
}

/* prefetcht0 and its kin, prefetchw, and clflush. `at` is past the prefixes. */
static void watch_prefetch(Instruction *in, const UChar *at) {
  if (at[0] != 0x0f || (at[1] != 0x18 && at[1] != 0x0d && at[1] != 0xae) || at[2] >= 0xc0) return;
  Int variant = at[2] >> 3 & 7;
  if ((at[1] == 0x18 && variant > 3) || (at[1] == 0xae && variant != 7)) return;
  in->next = at + 3;
  emit_prefetch(read_address(in, at[2]));
}

static void read_prefixes(Instruction *in) {
  for (; in->next < in->start + 8; in->next++) switch (*in->next) {
      case 0x26: case 0x2e: case 0x36: case 0x3e: break; /* Assemblers pad with these. */
#ifdef VGA_amd64
      case 0x64: in->segment = GUEST(FS_CONST); break;
      case 0x65: in->segment = GUEST(GS_CONST); break;
      case 0x67: in->has_short_address = True; break;
#else
      case 0x66: in->has_66 = True; break;
#endif
      default: return;
    }
}

Int decode_extension(const UChar *code, Addr address) {
  Instruction in = {code, code, address};
  read_prefixes(&in);
  const UChar *at = in.next;
  if (IS_64_BIT && at[0] == 0xc4) { /* VEX.256.66, whose register fields are inverted. */
    if ((at[2] & 7) != 5) return 0;
    in.rex = ~at[1] >> 5 & 7, in.map = at[1] & 31, in.opcode = at[3], in.next = at + 4;
    return decode_lanewise(&in, VECTOR_REGISTER(~at[2] >> 3 & 15), 2) ? in.next - code : 0;
  }
  if (IS_64_BIT && (at[0] & 0xf0) == 0x40) in.rex = *at++;
  watch_prefetch(&in, at);
  if (at[0] != 0x0f || (at[1] != 0x38 && at[1] != 0x3a)) return decode_xgetbv(code);
  in.map = at[1] == 0x38 ? MAP_0F38 : MAP_0F3A, in.opcode = at[2], in.next = at + 3;
  return (in.has_66 ? decode_for_i686(&in) : decode_sha(&in)) ? in.next - code : 0;
}

#endif
