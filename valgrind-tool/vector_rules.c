/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules for vectors, which keep lanes apart. */
#include "rules.h"

typedef enum {
  NO_RULE,
  MOVES,       /* It only moves bits. */
  MOVES_FIRST, /* It moves the bits of its first operand, as the others direct. */
  MOVES_TWO,
  PERMUTES,  /* Each lane of the second operand picks a lane of the first. */
  LANEWISE,  /* A lane of the result depends on the same lane of each operand. */
  CARRIES,   /* Likewise, and each bit on no higher bit. */
  ADDS,
  SUBTRACTS,
  EQUALS,
  EXCEEDS,
  MONOTONE,  /* A lane of the result never falls when that of an operand rises. */
  PACKS,     /* It narrows the lanes of two vectors, with saturation. */
  NARROWS,   /* Likewise, of one vector. */
  WIDENS,    /* It computes lanes of twice the width from two 64-bit vectors. */
} Shape;

typedef struct {
  UChar shape, lane_bits; /* The lanes are those of the operands. */
  Bool is_signed;
} Rule;

#define AT(name) [Iop_##name - Iop_INVALID]
#define PLAIN(name, shape) AT(name) = {shape}
#define RULE(bits, shape, is_signed, ...) {shape, bits, is_signed}
#define ONE(name, bits, kind, count, ...) AT(name##bits##kind##count) = RULE(bits, __VA_ARGS__, False)
/* An operation at several widths of lane. `kind` is what stands between width and count in its name. */
#define V64(name, kind, ...) \
  ONE(name, 8, kind, 8, __VA_ARGS__), ONE(name, 16, kind, 4, __VA_ARGS__), ONE(name, 32, kind, 2, __VA_ARGS__)
#define V128_TO_32(name, kind, ...) \
  ONE(name, 8, kind, 16, __VA_ARGS__), ONE(name, 16, kind, 8, __VA_ARGS__), ONE(name, 32, kind, 4, __VA_ARGS__)
#define V128(name, kind, ...) V128_TO_32(name, kind, __VA_ARGS__), ONE(name, 64, kind, 2, __VA_ARGS__)
#define V256_TO_16(name, kind, ...) ONE(name, 8, kind, 32, __VA_ARGS__), ONE(name, 16, kind, 16, __VA_ARGS__)
#define V256_TO_32(name, kind, ...) V256_TO_16(name, kind, __VA_ARGS__), ONE(name, 32, kind, 8, __VA_ARGS__)
#define V256(name, kind, ...) V256_TO_32(name, kind, __VA_ARGS__), ONE(name, 64, kind, 4, __VA_ARGS__)
#define EVERY(name, kind, ...) V128(name, kind, __VA_ARGS__), V256(name, kind, __VA_ARGS__)
#define SATURATING(name) \
  V128(name, Ux, LANEWISE), V128(name, Sx, LANEWISE), V256_TO_16(name, Ux, LANEWISE), V256_TO_16(name, Sx, LANEWISE)
#define EXTREME(name) \
  V128_TO_32(name, Ux, MONOTONE), V128_TO_32(name, Sx, MONOTONE, True), V256_TO_32(name, Ux, MONOTONE), \
  V256_TO_32(name, Sx, MONOTONE, True)
#define FLOATS(name) ONE(name, 32, Fx, 4, LANEWISE), ONE(name, 64, Fx, 2, LANEWISE)
#define X86_FLOATS(name) FLOATS(name), ONE(name, 32, F0x, 4, LANEWISE), ONE(name, 64, F0x, 2, LANEWISE)
#define AVX_FLOATS(name) X86_FLOATS(name), ONE(name, 32, Fx, 8, LANEWISE), ONE(name, 64, Fx, 4, LANEWISE)

static const Rule rules[Iop_LAST - Iop_INVALID] = {
    PLAIN(V128to32, MOVES), PLAIN(V128to64, MOVES), PLAIN(V128HIto64, MOVES), PLAIN(64HLtoV128, MOVES),
    PLAIN(32UtoV128, MOVES), PLAIN(64UtoV128, MOVES), PLAIN(SetV128lo32, MOVES), PLAIN(SetV128lo64, MOVES),
    PLAIN(ZeroHI64ofV128, MOVES), PLAIN(ZeroHI96ofV128, MOVES), PLAIN(ZeroHI112ofV128, MOVES),
    PLAIN(ZeroHI120ofV128, MOVES), PLAIN(ReinterpV128asI128, MOVES), PLAIN(ReinterpI128asV128, MOVES),
    PLAIN(V256to64_0, MOVES), PLAIN(V256to64_1, MOVES), PLAIN(V256to64_2, MOVES), PLAIN(V256to64_3, MOVES),
    PLAIN(64x4toV256, MOVES), PLAIN(V256toV128_0, MOVES), PLAIN(V256toV128_1, MOVES), PLAIN(V128HLtoV256, MOVES),
    PLAIN(GetMSBs8x8, MOVES), PLAIN(GetMSBs8x16, MOVES),
    V64(InterleaveHI, x, MOVES), V64(InterleaveLO, x, MOVES), V128(InterleaveHI, x, MOVES),
    V128(InterleaveLO, x, MOVES),
    V128_TO_32(InterleaveOddLanes, x, MOVES), V128_TO_32(InterleaveEvenLanes, x, MOVES),
    V128_TO_32(CatOddLanes, x, MOVES), V128_TO_32(CatEvenLanes, x, MOVES),
    PLAIN(CatOddLanes8x8, MOVES), PLAIN(CatOddLanes16x4, MOVES), PLAIN(CatEvenLanes8x8, MOVES),
    PLAIN(CatEvenLanes16x4, MOVES), V64(Dup, x, MOVES), V128_TO_32(Dup, x, MOVES),
    PLAIN(Reverse1sIn8_x16, MOVES), PLAIN(Reverse8sIn16_x8, MOVES), PLAIN(Reverse8sIn32_x4, MOVES),
    PLAIN(Reverse8sIn64_x2, MOVES), PLAIN(Reverse16sIn32_x4, MOVES), PLAIN(Reverse16sIn64_x2, MOVES),
    PLAIN(Reverse32sIn64_x2, MOVES), PLAIN(Reverse8sIn32_x1, MOVES), PLAIN(Reverse8sIn64_x1, MOVES),
    PLAIN(NarrowUn16to8x8, MOVES), PLAIN(NarrowUn32to16x4, MOVES), PLAIN(NarrowUn64to32x2, MOVES),
    PLAIN(Widen8Uto16x8, MOVES), PLAIN(Widen16Uto32x4, MOVES), PLAIN(Widen32Uto64x2, MOVES),
    PLAIN(Widen8Sto16x8, MOVES), PLAIN(Widen16Sto32x4, MOVES), PLAIN(Widen32Sto64x2, MOVES),

    V64(ShlN, x, MOVES_FIRST), V64(ShrN, x, MOVES_FIRST), V64(SarN, x, MOVES_FIRST),
    V128(ShlN, x, MOVES_FIRST), V128(ShrN, x, MOVES_FIRST), V128(SarN, x, MOVES_FIRST),
    PLAIN(ShlN16x16, MOVES_FIRST), PLAIN(ShlN32x8, MOVES_FIRST), PLAIN(ShlN64x4, MOVES_FIRST),
    PLAIN(ShrN16x16, MOVES_FIRST), PLAIN(ShrN32x8, MOVES_FIRST), PLAIN(ShrN64x4, MOVES_FIRST),
    PLAIN(SarN16x16, MOVES_FIRST), PLAIN(SarN32x8, MOVES_FIRST), PLAIN(ShlV128, MOVES_FIRST),
    PLAIN(ShrV128, MOVES_FIRST), V64(GetElem, x, MOVES_FIRST), V128(GetElem, x, MOVES_FIRST),
    PLAIN(Slice64, MOVES_TWO), PLAIN(SliceV128, MOVES_TWO),

    ONE(Perm, 8, x, 8, PERMUTES), ONE(Perm, 8, x, 16, PERMUTES), ONE(Perm, 32, x, 4, PERMUTES),
    ONE(Perm, 32, x, 8, PERMUTES), ONE(PermOrZero, 8, x, 8, PERMUTES), ONE(PermOrZero, 8, x, 16, PERMUTES),
    V128(Sh, Ux, PERMUTES), V128(Sh, Sx, PERMUTES), /* Shifts by a count for each lane have the same rule. */

    V64(Add, x, ADDS), V64(Sub, x, SUBTRACTS), EVERY(Add, x, ADDS), EVERY(Sub, x, SUBTRACTS),
    V64(Mul, x, CARRIES), V128_TO_32(Mul, x, CARRIES), ONE(Mul, 16, x, 16, CARRIES), ONE(Mul, 32, x, 8, CARRIES),
    V64(CmpEQ, x, EQUALS), EVERY(CmpEQ, x, EQUALS),
    V64(CmpGT, Sx, EXCEEDS, True), EVERY(CmpGT, Sx, EXCEEDS, True), V128(CmpGT, Ux, EXCEEDS), EXTREME(Min),
    EXTREME(Max),

    SATURATING(QAdd), SATURATING(QSub), V128(Abs, x, LANEWISE), V128_TO_32(Clz, x, LANEWISE),
    V128_TO_32(Cls, x, LANEWISE), ONE(Cnt, 8, x, 16, LANEWISE), ONE(PolynomialMul, 8, x, 16, LANEWISE),
    V128(Avg, Ux, LANEWISE), V256_TO_16(Avg, Ux, LANEWISE), V128(Rsh, Ux, LANEWISE), V128(Rsh, Sx, LANEWISE),
    V128_TO_32(MulHi, Ux, LANEWISE), V128_TO_32(MulHi, Sx, LANEWISE), ONE(MulHi, 16, Ux, 16, LANEWISE),
    ONE(MulHi, 16, Sx, 16, LANEWISE), ONE(QDMulHi, 16, Sx, 8, LANEWISE), ONE(QDMulHi, 32, Sx, 4, LANEWISE),
    ONE(QRDMulHi, 16, Sx, 8, LANEWISE), ONE(QRDMulHi, 32, Sx, 4, LANEWISE), AT(PwExtUSMulQAdd8x16) = {LANEWISE, 16},
    AVX_FLOATS(Add), AVX_FLOATS(Sub), AVX_FLOATS(Mul), AVX_FLOATS(Div), AVX_FLOATS(Min), AVX_FLOATS(Max),
    AVX_FLOATS(Sqrt), X86_FLOATS(CmpEQ), X86_FLOATS(CmpLT), X86_FLOATS(CmpLE), X86_FLOATS(CmpUN), FLOATS(Abs),
    FLOATS(Neg),

    AT(QNarrowBin16Sto8Sx16) = {PACKS, 16}, AT(QNarrowBin16Sto8Ux16) = {PACKS, 16},
    AT(QNarrowBin32Sto16Sx8) = {PACKS, 32}, AT(QNarrowBin32Sto16Ux8) = {PACKS, 32},
    AT(QNarrowUn16Sto8Sx8) = {NARROWS, 16}, AT(QNarrowUn16Sto8Ux8) = {NARROWS, 16},
    AT(QNarrowUn16Uto8Ux8) = {NARROWS, 16},
    AT(QNarrowUn32Sto16Sx4) = {NARROWS, 32}, AT(QNarrowUn32Sto16Ux4) = {NARROWS, 32},
    AT(QNarrowUn32Uto16Ux4) = {NARROWS, 32}, AT(QNarrowUn64Sto32Sx2) = {NARROWS, 64},
    AT(QNarrowUn64Sto32Ux2) = {NARROWS, 64}, AT(QNarrowUn64Uto32Ux2) = {NARROWS, 64},
    V64(Mull, Ux, WIDENS), V64(Mull, Sx, WIDENS), ONE(PolynomialMull, 8, x, 8, WIDENS),
};

/* The operations that the rules themselves need, by the width of a lane, then by the size of the vector. */
static const struct {
  IROp nonzero[3], subtract[3], interleave, narrow, pack;
} by_lane[] = {
    {{Iop_CmpNEZ8x8, Iop_CmpNEZ8x16, Iop_CmpNEZ8x32}, {Iop_Sub8x8, Iop_Sub8x16, Iop_Sub8x32}, Iop_InterleaveLO8x16},
    {{Iop_CmpNEZ16x4, Iop_CmpNEZ16x8, Iop_CmpNEZ16x16}, {Iop_Sub16x4, Iop_Sub16x8, Iop_Sub16x16},
     Iop_InterleaveLO16x8, Iop_NarrowUn16to8x8, Iop_QNarrowBin16Sto8Sx16},
    {{Iop_CmpNEZ32x2, Iop_CmpNEZ32x4, Iop_CmpNEZ32x8}, {Iop_Sub32x2, Iop_Sub32x4, Iop_Sub32x8},
     Iop_InterleaveLO32x4, Iop_NarrowUn32to16x4, Iop_QNarrowBin32Sto16Sx8},
    {{Iop_INVALID, Iop_CmpNEZ64x2, Iop_CmpNEZ64x4}, {Iop_INVALID, Iop_Sub64x2, Iop_Sub64x4},
     Iop_INVALID, Iop_NarrowUn64to32x2},
};

#define LANE_OPS(rule) by_lane[__builtin_ctz((rule).lane_bits / 8)]

static Int size_index(IRType type) { return type == Ity_I64 ? 0 : type == Ity_V128 ? 1 : 2; }

/* Sets all bits of each lane that has one set. */
static IRExpr *whole_lanes(Rule rule, IRExpr *vector) {
  return vector ? unary(LANE_OPS(rule).nonzero[size_index(type_of(vector))], vector) : NULL;
}

static IRExpr *sign_bits(Rule rule, IRType type) {
  if (!rule.is_signed) return NULL;
  ULong bits = 0;
  for (Int bit = rule.lane_bits - 1; bit < 64; bit += rule.lane_bits) bits |= 1ULL << bit;
  IRExpr *signs = integer(Ity_I64, bits);
  if (type != Ity_I64) signs = binary(Iop_64HLtoV128, signs, signs);
  return type == Ity_V256 ? binary(Iop_V128HLtoV256, signs, signs) : signs;
}

/* An operand that is no vector, such as a rounding mode, bears on every lane. */
static IRExpr *union_of_shadows(const Operation *operation) {
  IRType type = type_of(operation->result);
  IRExpr *all = NULL;
  for (Int i = 0; i < operation->count; i++) {
    IRExpr *shadow = operation->operands[i].shadow;
    if (shadow) all = bit_or(all, type_of(shadow) == type ? shadow : spread(taint_of(shadow), type));
  }
  return all;
}

static IRExpr *apply(Rule rule, const Operation *operation) {
  Tracked a = operation->operands[0], b = operation->operands[1];
  IROp op = operation->op;
  IRType type = type_of(operation->result);
  IRExpr *signs = sign_bits(rule, type), *secret;
  switch (rule.shape) {
    case MOVES: return moved(operation, operation->count);
    case MOVES_FIRST: return moved(operation, 1);
    case MOVES_TWO: return moved(operation, 2);
    case PERMUTES: return bit_or(a.shadow ? binary(op, a.shadow, b.value) : NULL, whole_lanes(rule, b.shadow));
    case ADDS:
    case SUBTRACTS:
      if (!is_quick) return sum(op, LANE_OPS(rule).subtract[size_index(type)], a, b);
      /* fall through */
    case CARRIES:
      secret = union_of_shadows(operation);
      return bit_or(secret, binary(LANE_OPS(rule).subtract[size_index(type)], or_zero(NULL, type), secret));
    case EQUALS:
      secret = union_of_shadows(operation);
      return bit_and(whole_lanes(rule, secret), binary(op, bit_or(a.value, secret), bit_or(b.value, secret)));
    case EXCEEDS:
      return bit_xor(binary(op, least(a, signs), greatest(b, signs)), binary(op, greatest(a, signs), least(b, signs)));
    case MONOTONE:
      return whole_lanes(rule, bit_xor(binary(op, least(a, signs), least(b, signs)),
                                       binary(op, greatest(a, signs), greatest(b, signs))));
    case PACKS: /* Signed saturation leaves 0 and -1 as they are. */
      return binary(LANE_OPS(rule).pack, or_zero(whole_lanes(rule, a.shadow), type),
                    or_zero(whole_lanes(rule, b.shadow), type));
    case NARROWS: return unary(LANE_OPS(rule).narrow, whole_lanes(rule, a.shadow));
    case WIDENS:
      secret = bit_or(a.shadow, b.shadow);
      secret = whole_lanes(rule, binary(Iop_64HLtoV128, secret, secret));
      return binary(LANE_OPS(rule).interleave, secret, secret);
    default: return whole_lanes(rule, union_of_shadows(operation));
  }
}

Bool moves_lanes(const IRExpr *expression) {
  return expression->tag == Iex_Binop && rules[expression->Iex.Binop.op - Iop_INVALID].shape == MOVES_FIRST;
}

Bool apply_vector_rule(const Operation *operation, IRExpr **shadow) {
  Rule rule = rules[operation->op - Iop_INVALID];
  if (rule.shape != NO_RULE) *shadow = apply(rule, operation);
  return rule.shape != NO_RULE;
}
