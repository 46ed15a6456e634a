/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decoder.h"

#include "arch.h"
#include "calls.h"

enum { INPUTS = 3 };

typedef struct {
  Mixer *mixer;
  UWord variant;
  Int offsets[INPUTS + 1]; /* The last is the result's. */
} Mixing;

/* On Arm, VEX can pass a helper neither vectors nor the guest's state. */
static void mix(const Mixing *mixing) {
  ThreadId thread = VG_(get_running_tid)();
  V128 in[INPUTS];
  for (Int i = 0; i < INPUTS; i++) VG_(get_shadow_regs_area)(thread, (UChar *)&in[i], 0, mixing->offsets[i], sizeof(V128));
  V128 result = mixing->mixer(in[0], in[1], in[2], mixing->variant);
  VG_(set_shadow_regs_area)(thread, 0, mixing->offsets[INPUTS], sizeof result, (UChar *)&result);
}

void emit_mixer(Mixer *mixer, UWord variant, Int result, Int a, Int b, Int c) {
  Mixing *mixing = VG_(perm_malloc)(sizeof *mixing, sizeof(UWord));
  *mixing = (Mixing){mixer, variant, {a, b, c, result}};
  IRDirty *call = CALL(mix, mkIRExprVec_1(word((HWord)mixing)));
  VG_(memset)(call->fxState, 0, sizeof call->fxState);
  call->nFxState = INPUTS + 1;
  for (Int i = 0; i <= INPUTS; i++) {
    call->fxState[i].fx = i < INPUTS ? Ifx_Read : Ifx_Write;
    call->fxState[i].offset = mixing->offsets[i];
    call->fxState[i].size = sizeof(V128);
  }
  emit(IRStmt_Dirty(call));
}

/* The log has the instruction's first bytes, since the code may be in no file. */
static void record_instruction(const HChar *what, Addr instruction) {
  HChar text[32];
  VG_(sprintf)(text, "%s ", what);
  for (Int i = 0; i < 8 && VG_(am_is_valid_for_client)(instruction + i, 1, VKI_PROT_EXEC); i++)
    VG_(sprintf)(text + VG_(strlen)(text), "%02x", ((UChar *)instruction)[i]);
  record_stack(text, 0, instruction, chain_of(VG_(get_running_tid)()));
}

static void on_illegal(Addr instruction) { record_instruction("illegal", instruction); }

static Int probes_to_log;

void decoder_expect_probes(void) { probes_to_log = 1000; }

/* These two are from VEX's guest_generic_bb_to_IR.h, which valgrind does not install. */
typedef struct {
  UInt length;
  enum { DECODING_STOPS = 0x10, DECODING_CONTINUES } next;
  enum { HINT_NONE = 0x20, HINT_VERBOSE } hint;
  IRJumpKind jump;
} Decoding;

typedef Decoding Decoder(IRSB *block, const UChar *code, Long offset, Addr address, VexArch guest,
                         const VexArchInfo *features, const VexAbiInfo *abi, VexEndness order, Bool complains);

#if defined(VGA_amd64)
#define VEX_DECODER __real_disInstr_AMD64
#define OUR_DECODER __wrap_disInstr_AMD64
#define PROGRAM_COUNTER GUEST(RIP)
#elif defined(VGA_arm64)
#define VEX_DECODER __real_disInstr_ARM64
#define OUR_DECODER __wrap_disInstr_ARM64
#define PROGRAM_COUNTER GUEST(PC)
#elif defined(VGA_x86)
#define VEX_DECODER __real_disInstr_X86
#define OUR_DECODER __wrap_disInstr_X86
#define PROGRAM_COUNTER GUEST(EIP)
#elif defined(VGA_arm)
#define VEX_DECODER __real_disInstr_ARM
#define OUR_DECODER __wrap_disInstr_ARM
#define PROGRAM_COUNTER GUEST(R15T)
#elif defined(VGA_riscv64)
#define VEX_DECODER __real_disInstr_RISCV64
#define OUR_DECODER __wrap_disInstr_RISCV64
#define PROGRAM_COUNTER GUEST(pc)
#endif

Decoder VEX_DECODER, OUR_DECODER;

Decoding OUR_DECODER(IRSB *block, const UChar *code, Long offset, Addr address, VexArch guest,
                     const VexArchInfo *features, const VexAbiInfo *abi, VexEndness order, Bool complains) {
  ir_append_to(block);
  if (probes_to_log) probes_to_log--, record_instruction("probe", code_address(address));
  Int length = decode_extension(code + offset, address);
  if (length) {
    put_register(PROGRAM_COUNTER, word(address + length));
    return (Decoding){length, DECODING_CONTINUES, HINT_NONE, Ijk_INVALID};
  }

  VexArchInfo shown = *features;
  shown.hwcaps |= emulated_hwcaps;
  Decoding decoding = VEX_DECODER(block, code, offset, address, guest, &shown, abi, order, False);
  if (decoding.next == DECODING_STOPS && decoding.jump == Ijk_NoDecode) {
    IRStmt *jump = block->stmts[--block->stmts_used]; /* VEX wants it last. */
    emit(IRStmt_Dirty(CALL(on_illegal, mkIRExprVec_1(word(code_address(address))))));
    emit(jump);
  }
  return decoding;
}
