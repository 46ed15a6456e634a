/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "temporaries.h"

#include "memory.h"

typedef struct {
  const IRExpr *definition;
  Addr instruction;
  IRExpr *shadow;
  /* For the base of an address, each made when it is first needed. */
  IRExpr *taint, *shadow_address, *mask;
} Temporary;

static Temporary *temporaries;

void temporaries_begin_block(const IRSB *block) {
  SizeT size = block->tyenv->types_used * sizeof *temporaries;
  temporaries = VG_(memset)(LibVEX_Alloc(size), 0, size);
}

static Temporary *temporary_of(const IRExpr *atom) {
  return atom->tag == Iex_RdTmp ? &temporaries[atom->Iex.RdTmp.tmp] : NULL;
}

void define(IRTemp temporary, const IRExpr *definition, Addr instruction, IRExpr *shadow) {
  temporaries[temporary] = (Temporary){definition, instruction, shadow};
}

IRExpr *shadow_of(const IRExpr *atom) { return temporary_of(atom) ? temporary_of(atom)->shadow : NULL; }

Tracked tracked(IRExpr *atom) { return (Tracked){atom, shadow_of(atom)}; }

const IRExpr *source_of(const IRExpr *atom, Addr *instruction) {
  const Temporary *temporary = temporary_of(atom);
  if (!temporary || !temporary->definition) return NULL;
  if (temporary->definition->tag == Iex_Unop) return source_of(temporary->definition->Iex.Unop.arg, instruction);
  *instruction = temporary->instruction;
  return temporary->definition;
}

const IRExpr *defined_by(IROp op, const IRExpr *atom) {
  const IRExpr *definition = temporary_of(atom) ? temporary_of(atom)->definition : NULL;
  return definition && definition->tag == Iex_Binop && definition->Iex.Binop.op == op ? definition : NULL;
}

Address split_address(IRExpr *atom) {
  const IRExpr *sum = defined_by(WORD_OP(Add), atom), *step = sum ? sum : defined_by(WORD_OP(Sub), atom);
  if (!step || step->Iex.Binop.arg2->tag != Iex_Const) return (Address){atom, 0};
  Address address = split_address(step->Iex.Binop.arg1);
  address.offset += sum ? value_of(step->Iex.Binop.arg2) : -value_of(step->Iex.Binop.arg2);
  return address;
}

/* A sum has a secret bit just if a term has one, which spares working out the carries. */
static IRExpr *taint_of_sum(const IRExpr *atom) {
  Temporary *temporary = temporary_of(atom);
  if (!temporary || !temporary->shadow) return NULL;
  if (!temporary->taint) {
    const IRExpr *sum = defined_by(WORD_OP(Add), atom);
    const IRExpr *scaled = is_quick ? defined_by(WORD_OP(Shl), atom) : NULL;
    if (sum) temporary->taint = bit_or(taint_of_sum(sum->Iex.Binop.arg1), taint_of_sum(sum->Iex.Binop.arg2));
    else if (scaled && scaled->Iex.Binop.arg2->tag == Iex_Const)
      temporary->taint = taint_of_sum(scaled->Iex.Binop.arg1);
    else temporary->taint = temporary->shadow;
  }
  return temporary->taint;
}

IRExpr *taint_of_address(Address address) { return taint_of_sum(address.base); }

IRExpr *shadow_of_memory_at(Address address) {
  Temporary *base = temporary_of(address.base);
  if (!base) return shadow_address(word(value_of(address.base) + address.offset));
  if (!base->shadow_address) base->shadow_address = shadow_address(address.base);
  return address.offset ? binary(WORD_OP(Add), base->shadow_address, word(address.offset)) : base->shadow_address;
}

IRExpr *shadow_from_address(Address address, IRType type) {
  IRExpr *taint = taint_of_address(address);
  if (!taint) return NULL;
  Temporary *base = temporary_of(address.base);
  if (!base->mask || type_of(base->mask) != shadow_type(type)) base->mask = spread(taint, type);
  return base->mask;
}
