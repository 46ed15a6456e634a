/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "accesses.h"

#include "checks.h"
#include "marks.h"
#include "memory.h"
#include "randomness.h"
#include "shared_memory.h"
#include "temporaries.h"

/* Each access is emitted before that of its shadow, so that a bad pointer faults in the program and not in the tool. */

Bool is_real_access(Addr instruction) {
  return !arch.has_false_access || !arch.has_false_access((const UChar *)instruction);
}

static Address checked(IRExpr *atom, Int size, Bool is_write, Addr instruction) {
  Address address = split_address(atom);
  if (is_real_access(instruction)) check(LEAK_ADDRESS, instruction, taint_of_address(address));
  watch_access(address.base, address.offset, size, is_write);
  return address;
}

static Address after(Address address, Word distance) { return (Address){address.base, address.offset + distance}; }

static IRExpr *stored_shadow(Address address, IRType type) {
  if (type == Ity_I128)
    return binary(Iop_64HLto128, stored_shadow(after(address, 8), Ity_I64), stored_shadow(address, Ity_I64));
  return atom_of(IRExpr_Load(Iend_LE, shadow_type(type), shadow_of_memory_at(address)));
}

/* A quick run ends at a secret address, so what it would have loaded does not matter. */
static IRExpr *load_shadow(Address address, IRType type, Addr instruction) {
  if (is_quick && is_real_access(instruction)) return stored_shadow(address, type);
  return bit_or(stored_shadow(address, type), shadow_from_address(address, type));
}

static void store_shadow(Address address, IRExpr *shadow, IRType type) {
  if (type == Ity_I128) {
    store_shadow(address, shadow ? unary(Iop_128to64, shadow) : NULL, Ity_I64);
    store_shadow(after(address, 8), shadow ? unary(Iop_128HIto64, shadow) : NULL, Ity_I64);
  } else {
    emit(IRStmt_Store(Iend_LE, shadow_of_memory_at(address), or_zero(shadow, type)));
    shared_emit_store(address.base, address.offset, sizeofIRType(type));
  }
}

static void load(IRStmt *statement, IRTemp result, IRExpr *atom, const IRExpr *definition, Addr instruction) {
  IRType type = type_of(IRExpr_RdTmp(result));
  Address address = checked(atom, sizeofIRType(type), False, instruction);
  emit(statement);
  define(result, definition, instruction, load_shadow(address, type, instruction));
}

static void store(IRStmt *statement, Addr instruction) {
  IRExpr *data = statement->Ist.Store.data;
  Address address = checked(statement->Ist.Store.addr, sizeofIRType(type_of(data)), True, instruction);
  emit(statement);
  store_shadow(address, shadow_of(data), type_of(data));
  /* With a secret index, any byte of the register that VEX put on the stack could have been the one that changed. */
  if (!is_real_access(instruction) && taint_of_address(address)) {
    IRExpr *whole = shadow_address(atom_of(IRExpr_Get(guest_layout->offset_SP, WORD)));
    IRExpr *shadow = bit_or(atom_of(IRExpr_Load(Iend_LE, WORD, whole)), shadow_from_address(address, WORD));
    emit(IRStmt_Store(Iend_LE, whole, shadow));
  }
}

/* Whether a guarded access happens is as visible as where it goes. Returns the taint of both. */
static IRExpr *check_guarded(IRExpr *guard, IRExpr *atom, Int size, Bool is_write, Addr instruction) {
  IRExpr *taint = bit_or(shadow_of(guard), choose(guard, shadow_of(atom), NULL));
  check(LEAK_ADDRESS, instruction, taint);
  watch_access(choose(guard, atom, NULL), 0, size, is_write);
  return taint;
}

static void guarded_load(IRStmt *statement, Addr instruction) {
  const IRLoadG *load = statement->Ist.LoadG.details;
  IRType type, loaded_type;
  typeOfIRLoadGOp(load->cvt, &type, &loaded_type);
  IRExpr *taint = check_guarded(load->guard, load->addr, sizeofIRType(loaded_type), False, instruction);
  emit(statement);
  IRTemp shadow = new_temporary(type);
  IRExpr *otherwise = or_zero(shadow_of(load->alt), type);
  emit(IRStmt_LoadG(Iend_LE, load->cvt, shadow, shadow_address(load->addr), otherwise, load->guard));
  define(load->dst, NULL, instruction, bit_or(IRExpr_RdTmp(shadow), spread(taint, type)));
}

static void fill_shadow(Addr start, SizeT size, UWord shadow) { memory_fill(start, size, shadow); }

static void guarded_store(IRStmt *statement, Addr instruction) {
  const IRStoreG *store = statement->Ist.StoreG.details;
  IRType type = type_of(store->data);
  check_guarded(store->guard, store->addr, sizeofIRType(type), True, instruction);
  emit(statement);
  emit(IRStmt_StoreG(Iend_LE, shadow_address(store->addr), or_zero(shadow_of(store->data), type), store->guard));
  shared_emit_store(store->addr, 0, sizeofIRType(type));
  if (!shadow_of(store->guard)) return;
  /* If a secret decides whether to store, the memory is secret either way. It may not be mapped, hence the call. */
  IRDirty *fill = CALL(fill_shadow, mkIRExprVec_3(store->addr, word(sizeofIRType(type)), word(SECRET_BYTE)));
  fill->guard = is_nonzero(shadow_of(store->guard));
  emit(IRStmt_Dirty(fill));
}

/* VEX renders an atomic update as a load, then a compare-and-swap against what it loaded. That one always succeeds. */
static Bool expects_own_load(const IRCAS *swap, Addr instruction) {
  Addr loaded_at;
  const IRExpr *source = source_of(swap->expdLo, &loaded_at);
  return source && source->tag == Iex_Load && loaded_at == instruction && eqIRAtom(source->Iex.Load.addr, swap->addr);
}

/* valgrind runs one thread at a time, so the shadow needs no atomics. */
static void compare_and_swap(IRStmt *statement, Addr instruction) {
  const IRCAS *swap = statement->Ist.CAS.details;
  IRType type = type_of(swap->dataLo);
  Int size = sizeofIRType(type), halves = swap->dataHi ? 2 : 1;
  IRTemp old[2] = {swap->oldLo, swap->oldHi};
  IRExpr *expected[2] = {swap->expdLo, swap->expdHi}, *data[2] = {swap->dataLo, swap->dataHi};
  Address address = checked(swap->addr, halves * size, False, instruction);
  emit(statement);

  IRExpr *old_shadows[2], *differences = NULL, *outcome_taint = NULL;
  for (Int i = 0; i < halves; i++) {
    old_shadows[i] = load_shadow(after(address, i * size), type, instruction);
    define(old[i], NULL, instruction, old_shadows[i]);
    differences = bit_or(differences, taint_of(bit_xor(IRExpr_RdTmp(old[i]), expected[i])));
    outcome_taint = bit_or(outcome_taint, taint_of(bit_or(old_shadows[i], shadow_of(expected[i]))));
  }
  if (expects_own_load(swap, instruction)) outcome_taint = NULL;
  for (Int i = 0; i < halves; i++) {
    IRExpr *shadow = choose(is_nonzero(differences), old_shadows[i], shadow_of(data[i]));
    store_shadow(after(address, i * size), bit_or(shadow, spread(outcome_taint, type)), type);
  }
}

static void store_conditional(IRStmt *statement, Addr instruction) {
  IRExpr *data = statement->Ist.LLSC.storedata, *has_stored = IRExpr_RdTmp(statement->Ist.LLSC.result);
  IRType type = type_of(data), part = type == Ity_I128 ? Ity_I64 : type;
  Address address = checked(statement->Ist.LLSC.addr, sizeofIRType(type), True, instruction);
  emit(statement);
  for (Int offset = 0; offset < sizeofIRType(type); offset += sizeofIRType(part)) {
    IRExpr *shadow = shadow_of(data);
    if (shadow && part != type) shadow = unary(offset ? Iop_128HIto64 : Iop_128to64, shadow);
    store_shadow(after(address, offset), choose(has_stored, shadow, stored_shadow(after(address, offset), part)), part);
  }
}

void instrument_access(IRStmt *statement, Addr instruction) {
  switch (statement->tag) {
    case Ist_WrTmp: {
      const IRExpr *value = statement->Ist.WrTmp.data;
      return load(statement, statement->Ist.WrTmp.tmp, value->Iex.Load.addr, value, instruction);
    }
    case Ist_Store: return store(statement, instruction);
    case Ist_LoadG: return guarded_load(statement, instruction);
    case Ist_StoreG: return guarded_store(statement, instruction);
    case Ist_CAS: return compare_and_swap(statement, instruction);
    default:
      if (statement->Ist.LLSC.storedata) return store_conditional(statement, instruction);
      return load(statement, statement->Ist.LLSC.result, statement->Ist.LLSC.addr, NULL, instruction);
  }
}

/* Reads, or else sets, the shadows of the registers that a helper declares. Returns the taint of what it read. */
static IRExpr *visit_registers(const IRDirty *call, Bool is_write, IRExpr *written) {
  IRExpr *taint = NULL;
  for (Int i = 0; i < call->nFxState; i++) {
    if (call->fxState[i].fx == (is_write ? Ifx_Read : Ifx_Write)) continue;
    for (Int repeat = 0; repeat <= call->fxState[i].nRepeats; repeat++) {
      Int offset = sizeof(VexGuestArchState) + call->fxState[i].offset + repeat * call->fxState[i].repeatLen;
      for (Int left = call->fxState[i].size, size; left; left -= size, offset += size) {
        size = left >= sizeof(UWord) ? sizeof(UWord) : left >= 4 ? 4 : 1;
        IRType type = integerIRTypeOfSize(size);
        IRExpr *old = atom_of(IRExpr_Get(offset, type));
        if (is_write) emit(IRStmt_Put(offset, choose(call->guard, resize(written, type), old)));
        else taint = bit_or(taint, taint_of(old));
      }
    }
  }
  return taint;
}

/* Of the bytes of a vector register up to its first public zero. */
static IRExpr *taint_of_string(Int offset) {
  IRExpr *shadow = atom_of(IRExpr_Get(offset + sizeof(VexGuestArchState), Ity_V128));
  IRExpr *zeros = binary(Iop_CmpEQ8x16, bit_or(atom_of(IRExpr_Get(offset, Ity_V128)), shadow), or_zero(NULL, Ity_V128));
  IRExpr *ends = resize(unary(Iop_GetMSBs8x16, zeros), WORD);
  IRExpr *secrets = resize(unary(Iop_GetMSBs8x16, unary(Iop_CmpNEZ8x16, shadow)), WORD);
  return bit_and(secrets, bit_xor(ends, binary(WORD_OP(Sub), ends, word(1))));
}

static IRExpr *taint_of_registers_read(const IRDirty *call) {
  /* cpuid declares that it reads rcx, where most leaves ignore whatever secret was left. */
  if (is_helper(call->cee->name, "_CPUID")) return NULL;
  /* pcmpistri and pcmpistrm on bytes, by their opcode and immediate, ignore what follows the end of a string. */
  if (is_helper(call->cee->name, "_PCMPxSTRx") && (value_of(call->args[1]) & 0x201) == 0x200)
    return bit_or(taint_of_string(call->fxState[0].offset), taint_of_string(call->fxState[1].offset));
  return visit_registers(call, False, NULL);
}

void instrument_helper(IRStmt *statement, Addr instruction) {
  const IRDirty *call = statement->Ist.Dirty.details;
  if (is_random_helper(call)) return define(call->tmp, NULL, instruction, emit_random_helper(statement, instruction));

  IRExpr *taint = shadow_of(call->guard);
  for (IRExpr **argument = call->args; *argument; argument++) taint = bit_or(taint, taint_of(shadow_of(*argument)));
  taint = bit_or(taint, taint_of_registers_read(call));
  if (call->mFx != Ifx_None)
    taint = bit_or(taint, check_guarded(call->guard, call->mAddr, call->mSize, call->mFx == Ifx_Write, instruction));
  if (call->mFx == Ifx_Read || call->mFx == Ifx_Modify) {
    IRExpr *found = result_of(CALL(memory_first_secret, mkIRExprVec_2(call->mAddr, word(call->mSize))));
    taint = bit_or(taint, found);
  }
  emit(statement);

  if (call->tmp != IRTemp_INVALID)
    define(call->tmp, NULL, instruction, spread(taint, type_of(IRExpr_RdTmp(call->tmp))));
  IRExpr *mask = spread(taint, WORD);
  visit_registers(call, True, mask);
  if (call->mFx == Ifx_Write || call->mFx == Ifx_Modify) {
    IRDirty *fill = CALL(fill_shadow, mkIRExprVec_3(call->mAddr, word(call->mSize), or_zero(mask, WORD)));
    fill->guard = call->guard;
    emit(IRStmt_Dirty(fill));
  }
}
