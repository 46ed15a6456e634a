/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "outside.h"

#include <sys/stat.h>

#include "heap.h"
#include "marks.h"

enum { HASHES = 1021 };

/* A word that a function takes or gives: on the stack, or else in a register. */
typedef struct {
  uint64_t address;
  const char *register_name;
} Place;

/* One call of a marked function, for one rule. */
typedef struct {
  const Rule *rule;
  uint64_t start, size;
  uint64_t return_address, stack_pointer; /* As they will be after the return. */
} Call;

typedef struct {
  Block *block;
  uint64_t address;
  Hooks hooks;
  void *operands_slot;
} Stop;

static bool has_function_marks, has_files;
/* For each thread, how many of its open calls have a return address with each hash. */
static struct qemu_plugin_scoreboard *awaited;
static __thread GArray *open_calls;

static uint64_t stack_pointer(void) { return guest_read(guest_register(guest->stack_pointer)); }

static unsigned return_address_size(void) { return guest->link ? 0 : guest->word_size; }

/* Argument 0 is the result. */
static Place place_of(unsigned argument) {
  unsigned in_registers = g_strv_length((char **)guest->arguments);
  if (argument <= in_registers) return (Place){0, argument ? guest->arguments[argument - 1] : guest->result};
  return (Place){stack_pointer() + return_address_size() + (argument - 1 - in_registers) * guest->word_size};
}

static uint64_t value_at(Place place) {
  return place.register_name ? guest_read(guest_register(place.register_name)) : guest_load_word(place.address);
}

uint64_t outside_argument(unsigned number) { return value_at(place_of(number)); }

static Marker marker_of(const Block *block, const Rule *rule) { return (Marker){block->place, rule - rules.each}; }

static void mark_value(unsigned thread, Block *block, const Rule *rule) {
  Place place = place_of(rule->argument);
  uint64_t old = value_at(place);
  uint64_t value = marks_value(thread, block, marker_of(block, rule), rule->action == MARK_SECRET, place.address, old);
  if (value == old) return;
  if (place.register_name) guest_write(guest_register(place.register_name), value);
  else guest_store(place.address, &value, guest->word_size);
}

static void note_allocation(const Call *call) {
  if (!call->rule->size_argument) return; /* free */
  uint64_t result = value_at(place_of(0));
  if (call->rule->argument) result = (uint32_t)result ? 0 : guest_load_word(call->start); /* posix_memalign */
  heap_add_block(result, call->size, fold(trace_callers_digest(), call->return_address));
}

static void apply(unsigned thread, Block *block, const Call *call) {
  const Rule *rule = call->rule;
  if (rule->action == ALLOCATE) return note_allocation(call);
  uint64_t start = rule->argument ? call->start : value_at(place_of(0));
  if (!rule->size && !rule->size_argument) mark_value(thread, block, rule);
  else if (start && call->size) marks_bytes(thread, block, marker_of(block, rule), rule->action == MARK_SECRET, start, call->size);
  else return; /* An optional buffer that was left out. */
  hooks_note_use(rule);
}

static Call call_for(const Rule *rule) {
  uint64_t link = value_at((Place){stack_pointer(), guest->link});
  return (Call){
      .rule = rule,
      .start = value_at(place_of(rule->argument)),
      /* The upper half of a register may be stale where the size is an int. */
      .size = rule->size_argument ? (uint32_t)value_at(place_of(rule->size_argument)) : rule->size,
      .return_address = link & -(uint64_t)guest->shortest_instruction, /* Less Thumb's bit. */
      .stack_pointer = stack_pointer() + return_address_size(),
  };
}

static qemu_plugin_u64 count_for(uint64_t return_address) {
  return (qemu_plugin_u64){awaited, return_address % HASHES * sizeof(uint64_t)};
}

static Call *open_call_at(guint index) { return &g_array_index(open_calls, Call, index); }

static void close_innermost(unsigned thread) {
  qemu_plugin_u64_add(count_for(open_call_at(--open_calls->len)->return_address), thread, -1);
}

/* False if the call is open already: a loop has gone back to the function's first instruction. */
static bool open_call(unsigned thread, Call call) {
  if (!open_calls) open_calls = g_array_new(false, false, sizeof(Call));
  /* A longjmp left these. */
  while (open_calls->len && open_call_at(open_calls->len - 1)->stack_pointer < call.stack_pointer) close_innermost(thread);
  for (guint i = open_calls->len; i-- && open_call_at(i)->stack_pointer == call.stack_pointer;)
    if (open_call_at(i)->rule == call.rule && open_call_at(i)->return_address == call.return_address) return false;
  g_array_append_val(open_calls, call);
  qemu_plugin_u64_add(count_for(call.return_address), thread, 1);
  return true;
}

static void note_operands(const Rule *rule, void *slot) {
  uint64_t digest = 0;
  for (unsigned argument = 1; argument <= rule->size; argument++) digest = scramble(digest ^ value_at(place_of(argument))) + 1;
  trace_value(slot, digest);
}

static void enter_function(unsigned thread, void *data) {
  const Stop *stop = data;
  Call on_entry[stop->hooks.count];
  unsigned count = 0;
  /* Backwards, so that the calls close in the order of their rules. */
  for (size_t i = stop->hooks.count; i--;) {
    const Rule *rule = &rules.each[stop->hooks.each[i].rule];
    if (rule->action == NOTICE) {
      hooks_note_use(rule);
    } else if (rule->action == CHECK_OPERANDS) {
      if (thread == recorded_thread) note_operands(rule, stop->operands_slot);
    } else {
      Call call = call_for(rule);
      if (rule->action == ALLOCATE && trace_context()) trace_context()->is_allocator = true;
      if (rule->action == ALLOCATE && rule->size) call.size *= value_at(place_of(rule->size));
      if (open_call(thread, call) && !rule->at_return) on_entry[count++] = call;
    }
  }
  while (count) apply(thread, stop->block, &on_entry[--count]);
}

static void leave_functions(unsigned thread, void *data) {
  const Stop *stop = data;
  if (!open_calls) return; /* A new thread has taken the number of one that ended inside a call. */
  for (guint i = open_calls->len; i--;) {
    const Call *call = open_call_at(i);
    if (call->return_address != stop->address || stack_pointer() < call->stack_pointer) continue;
    if (call->rule->at_return) apply(thread, stop->block, call);
    while (open_calls->len > i) close_innermost(thread); /* With any that a longjmp left. */
  }
}

bool outside_watch(struct qemu_plugin_insn *insn, Block *block, uint64_t place) {
  if (!rules.count) return false;
  Stop stop = {block, qemu_plugin_insn_vaddr(insn), hooks_at(block->object, block->file_offset + (place - block->place))};
  if (has_function_marks && place == block->place)
    qemu_plugin_register_vcpu_insn_exec_cond_cb(insn, leave_functions, QEMU_PLUGIN_CB_RW_REGS, QEMU_PLUGIN_COND_NE,
                                                count_for(stop.address), 0, g_memdup2(&stop, sizeof stop));
  if (!stop.hooks.count) return false;
  for (size_t i = 0; i < stop.hooks.count; i++)
    if (rules.each[stop.hooks.each[i].rule].action == CHECK_OPERANDS)
      stop.operands_slot = trace_add_slot(block, place, SITE_DIVISION);
  qemu_plugin_register_vcpu_insn_exec_cb(insn, enter_function, QEMU_PLUGIN_CB_RW_REGS, g_memdup2(&stop, sizeof stop));
  return true;
}

bool outside_has_files(void) { return has_files; }

const Rule *outside_file(int descriptor) {
  struct stat status;
  if (!has_files || fstat(descriptor, &status)) return NULL;
  for (const Rule *rule = rules.each; rule < rules.each + rules.count; rule++)
    if (rule->action == MARK_SECRET_FILE && rule->device == status.st_dev && rule->inode == status.st_ino) return rule;
  return NULL;
}

void outside_mark_file(const Rule *rule, unsigned thread, Block *block, uint64_t address, uint64_t size) {
  if (!size) return;
  hooks_note_use(rule);
  marks_bytes(thread, block, marker_of(block, rule), true, address, size);
}

void outside_configure(int socket) {
  hooks_connect(socket);
  awaited = qemu_plugin_scoreboard_new(HASHES * sizeof(uint64_t));
  for (const Rule *rule = rules.each; rule < rules.each + rules.count; rule++) {
    has_function_marks |= rule->action == MARK_SECRET || rule->action == MARK_PUBLIC || rule->action == ALLOCATE;
    has_files |= rule->action == MARK_SECRET_FILE;
  }
}
