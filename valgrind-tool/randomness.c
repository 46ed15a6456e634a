/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "randomness.h"

#include "pub_tool_vkiscnums.h"

#include "arch.h"
#include "calls.h"
#include "marks.h"
#include "objects.h"

enum { GRND_NONBLOCK = 1, DEV_RANDOM = 0x108, DEV_URANDOM = 0x109, DEV_HWRNG = 0xab7 };

static Bool is_random_device(const struct vg_stat *file) {
  return VKI_S_ISCHR(file->mode) && (file->rdev == DEV_RANDOM || file->rdev == DEV_URANDOM || file->rdev == DEV_HWRNG);
}

/* glibc draws a word without blocking, for malloc and for the names of temporary files. In a static program, where its
 * code cannot be told from the program's, malloc's draw is the first, and comes before main(). */
static Bool is_runtimes_own(ThreadId thread, Addr instruction, SizeT size, UWord flags) {
  static Bool has_drawn;
  Bool is_first = !has_drawn;
  has_drawn = True;
  if (size > sizeof(ULong) || flags != GRND_NONBLOCK) return False;
  if (is_static_program()) return is_first && !marks_have_begun;
  const Chain *chain = chain_of(thread);
  return chain && object_at(instruction)->is_runtime && object_at(chain->return_address)->is_runtime;
}

Draw draw_of_syscall(ThreadId thread, Addr instruction, UInt number, const UWord *arguments, const Source *source) {
  if (number != __NR_getrandom) return is_random_device(&source->file) ? DRAWS_FOR_PROGRAM : DRAWS_NOTHING;
  return is_runtimes_own(thread, instruction, arguments[1], arguments[2]) ? DRAWS_FOR_RUNTIME : DRAWS_FOR_PROGRAM;
}

Bool randomness_is_secret(void) {
  return options.randomness == RANDOMNESS_SECRET || (options.randomness == RANDOMNESS_AFTER_MARK && marks_have_begun);
}

/* For a draw that is being made. The log says if any was public. */
static Bool is_secret_now(void) {
  static Bool has_told;
  if (randomness_is_secret()) return True;
  if (!has_told) RECORD("public-randomness");
  has_told = True;
  return False;
}

static ULong next_random(Bool is_secret) {
  static ULong count;
  return scramble(scramble(is_secret ? options.seed : 0) + ++count);
}

void randomness_replace(Draw draw, ThreadId thread, Addr instruction, Addr start, SizeT size) {
  static UWord runtime_draws;
  if (draw == DRAWS_FOR_RUNTIME) {
    /* malloc draws into a global, and must get RUNTIME_WORD. mkstemp draws onto the stack, and needs a new value each
     * time, or it would try one name for ever. */
    Bool is_on_stack = start >= VG_(get_SP)(thread) && start <= VG_(thread_get_stack_max)(thread);
    ULong value = RUNTIME_WORD + (is_on_stack ? scramble(++runtime_draws) : 0);
    VG_(memcpy)((void *)start, &value, size);
    return;
  }
  Bool is_secret = is_secret_now();
  for (SizeT i = 0; i < size; i++) ((UChar *)start)[i] = next_random(is_secret);
  if (is_secret) mark_secret(BY_RANDOMNESS, thread, instruction, start, size);
}

static struct { UWord instruction, shadow; } drawing;

/* As VEX's own helpers, these give 32 bits, and above them the flag of success. */
ULong __wrap_amd64g_dirtyhelper_RDRAND(void) {
  Bool is_secret = is_secret_now();
  Bool is_marked = is_secret && note_mark(BY_RANDOMNESS, VG_(get_running_tid)(), drawing.instruction, 0, 0);
  drawing.shadow = is_marked ? 0xffffffff : 0;
  return 1ULL << 32 | (UInt)next_random(is_secret);
}

ULong __wrap_amd64g_dirtyhelper_RDSEED(void) { return __wrap_amd64g_dirtyhelper_RDRAND(); }

Bool is_random_helper(const IRDirty *call) {
  return is_helper(call->cee->name, "_RDRAND") || is_helper(call->cee->name, "_RDSEED");
}

IRExpr *emit_random_helper(IRStmt *statement, Addr instruction) {
  store_variable(&drawing.instruction, word(instruction));
  emit(statement);
  return resize(load_variable(&drawing.shadow), Ity_I64);
}
