/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86_64, and i686, which differs in having no REX prefixes and narrower registers. */
#include "decode.h"

enum { RAX = 0, RCX = 1, RDX = 2, RBX = 3, RSP = 4, RBP = 5 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

typedef struct {
  bool is_64_bit, repeats, locks, is_16_bit, has_segment_base, has_short_address, is_vex, has_vex_w, has_256_bits, has_modrm;
  unsigned rex, map, opcode, vex_register;
  unsigned mod, digit, reg, rm; /* `digit` is the bare reg field, which extends some opcodes. */
  const uint8_t *rest;
} Fields;

static Register general(unsigned number) {
  static const char *const names[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                      "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
  static const char *const narrow_names[] = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"};
  return guest_register(guest->word_size == 8 ? names[number] : narrow_names[number]);
}

static bool has_modrm(unsigned map, unsigned opcode) {
  /* One row of the opcode map per word, and one column per bit. */
  static const uint16_t rows[2][16] = {
      {0x0f0f, 0x0f0f, 0x0f0f, 0x0f0f, 0, 0, 0x0a08, 0, 0xffff, 0, 0, 0, 0x00c3, 0xff0f, 0, 0xc0c0},
      {0xa00f, 0xffff, 0xff0f, 0, 0xffff, 0xffff, 0xffff, 0xf07f, 0, 0xffff, 0xf838, 0xffff, 0x00ff, 0xffff, 0xffff,
       0xffff},
  };
  return map > 1 || rows[map][opcode >> 4] >> (opcode & 15) & 1;
}

static Fields split(const uint8_t *at, bool is_64_bit) {
  Fields f = {is_64_bit};
  for (;; at++) {
    if (is_64_bit && (*at & 0xf0) == 0x40) {
      f.rex = *at;
      continue;
    }
    if (!*at || !strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", *at)) break;
    f.rex = 0;
    f.repeats |= *at == 0xf2 || *at == 0xf3;
    f.locks |= *at == 0xf0;
    f.is_16_bit |= *at == 0x66;
    f.has_short_address |= *at == 0x67;
    f.has_segment_base |= *at == 0x64 || *at == 0x65;
  }
  if ((*at == 0xc4 || *at == 0xc5) && (is_64_bit || at[1] >= 0xc0)) {
    bool is_long = *at == 0xc4;
    f.is_vex = true;
    f.has_256_bits = at[1 + is_long] & 4;
    f.has_vex_w = is_long && at[2] >> 7;
    f.rex = is_64_bit ? ~at[1] >> 5 & (is_long ? 7 : REX_R) : 0;
    f.map = is_long ? at[1] & 31 : 1;
    f.vex_register = ~at[1 + is_long] >> 3 & (is_64_bit ? 15 : 7);
    at += 2 + is_long;
  } else if (*at == 0x0f) {
    f.map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
    at += 1 + (f.map > 1);
  }
  f.opcode = *at++;
  if ((f.has_modrm = has_modrm(f.map, f.opcode))) {
    f.mod = *at >> 6;
    f.digit = *at >> 3 & 7;
    f.reg = f.digit | (f.rex & REX_R) << 1;
    f.rm = (*at++ & 7) | (f.rex & REX_B) << 3;
  }
  f.rest = at;
  return f;
}

typedef struct {
  int base, index; /* Negative when absent. */
  unsigned scale;
  int32_t displacement;
} Address;

static Address address_of(const Fields *f) {
  Address address = {.base = f->rm, .index = -1};
  const uint8_t *at = f->rest;
  if ((f->rm & 7) == RSP) {
    address.scale = *at >> 6;
    address.index = (*at >> 3 & 7) | (f->rex & REX_X) << 2;
    address.base = (*at++ & 7) | (f->rex & REX_B) << 3;
    if (address.index == RSP) address.index = -1;
  }
  if (f->mod == 0 && (address.base & 7) == RBP) address.base = -1;
  if (f->mod == 1) address.displacement = (int8_t)*at;
  if (f->mod == 2 || address.base < 0) memcpy(&address.displacement, at, 4);
  return address;
}

static bool is_masked_load(const Fields *f) {
  unsigned code = f->map << 8 | f->opcode;
  return f->is_vex && (code == 0x22c || code == 0x22d || code == 0x28c);
}

/* Each element has a bit that says whether it is accessed. Gathers are among them. */
static bool is_masked(const Fields *f) {
  unsigned code = f->map << 8 | f->opcode;
  return code == 0x1f7 || (f->is_vex && ((code & 0xffc) == 0x22c || (code & 0xffd) == 0x28c || (code & 0xffc) == 0x290));
}

/* QEMU carries out x87's long formats, fxsave and xsave in helpers, whose accesses it does not report. */
static bool is_unreported(const Fields *f) {
  unsigned code = f->map << 8 | f->opcode;
  if (f->is_vex || f->mod == 3) return false;
  if ((code & 0xff9) == 0xd9) return f->digit >= 4;
  if (code == 0x1ae) return f->digit < 2 || (f->digit >= 4 && f->digit <= 6 && !f->is_16_bit);
  return code == 0x1c7 && f->digit >= 3 && f->digit <= 5;
}

static void decode_hidden_accesses(const Fields *f, Decoded *decoded) {
  decoded->has_hidden_accesses = is_masked(f) || is_unreported(f);
  if (decoded->has_hidden_accesses) decoded->access = ACCESS_ANY;
  if (is_masked_load(f)) { /* QEMU loads every element. It shows the lower half of the mask, whose signs decide. */
    char name[8];
    snprintf(name, sizeof name, "xmm%u", f->vex_register);
    decoded->has_hidden_mask = f->has_256_bits;
    bool has_wide_elements = f->opcode == 0x2d || (f->opcode == 0x8c && f->has_vex_w);
    add_operand(decoded, guest_register(name), 16)->ignored = has_wide_elements ? INT64_MAX : 0x7fffffff7fffffff;
  } else if (is_unreported(f)) {
    Address address = address_of(f);
    if (address.base >= 0) add_operand(decoded, general(address.base), 8);
    if (address.index >= 0) add_operand(decoded, general(address.index), 8);
  }
}

static Access access_of(const Fields *f, Pointer *pointer) {
  unsigned code = f->map << 8 | f->opcode;
  if (!f->has_modrm) {
    bool is_push_or_pop = (code & 0xff0) == 0x50 || code == 0x68 || code == 0x6a;
    return is_push_or_pop || code == 0xe8 || code == 0xc3 ? ACCESS_FIXED : ACCESS_ANY;
  }
  bool is_bit_test = (code & 0xfe7) == 0x1a3; /* The bit number moves the address. */
  bool is_pushed_or_popped = code == 0x8f || (code == 0xff && f->digit > 1 && f->mod != 3);
  if (is_bit_test || is_pushed_or_popped || f->has_short_address) return ACCESS_ANY;
  bool is_only_computed = code == 0x8d || (code & 0xff8) == 0x118 || code == 0x10d || code == 0x1ae;
  if (f->mod == 3) return ACCESS_FIXED;
  Address address = address_of(f);
  if (address.index < 0 && (address.base < 0 || address.base == RSP)) return ACCESS_FIXED;
  if (f->has_segment_base || is_only_computed) return ACCESS_ANY;
  pointer->form = (address.base + 1) | (address.index + 1) << 8 | address.scale << 16;
  pointer->registers = (1u << (address.base + 1) | 1u << (address.index + 1)) >> 1;
  return ACCESS_POINTER;
}

static uint32_t changed_by(const Fields *f) {
  uint32_t reg = 1u << f->reg, rm = f->mod == 3 ? 1u << f->rm : 0, vex = f->is_vex << f->vex_register;
  uint32_t in_opcode = 1u << ((f->opcode & 7) | (f->rex & REX_B) << 3), none = 0;
  /* Without REX, byte registers 4 to 7 are the second bytes of 0 to 3. */
  uint32_t high_bytes = f->rex ? 0 : (reg | rm | in_opcode) >> 4;
  uint32_t byte_form = f->opcode & 1 ? 0 : high_bytes;
  bool is_wide = f->is_64_bit ? f->rex & REX_W : !f->is_16_bit;
  if (!f->map && f->opcode < 0x40 && (f->opcode & 7) < 6) {
    if (f->opcode >= 0x38) return none;
    return f->opcode & 4 ? 1u << RAX : (f->opcode & 2 ? reg : rm) | byte_form;
  }
  switch (f->map << 8 | f->opcode) {
    case 0x50 ... 0x57: case 0x68: case 0x6a: case 0x70 ... 0x7f: case 0x84: case 0x85: case 0xc2: case 0xc3:
    case 0xe8: case 0xe9: case 0xeb: case 0x118 ... 0x11d: case 0x11f: case 0x180 ... 0x18f:
      return none;
    case 0x40 ... 0x4f: return is_wide ? none : in_opcode; /* inc and dec, on i686 */
    case 0x58 ... 0x5f: case 0xb8 ... 0xbf: case 0x1c8 ... 0x1cf: return in_opcode;
    case 0x63: return f->is_64_bit ? reg : rm;
    case 0x69: case 0x6b: case 0x8b: case 0x8d: case 0x140 ... 0x14f: case 0x1af: case 0x1b6 ... 0x1b8:
    case 0x1bc ... 0x1bf: case 0x3f0:
      return reg;
    case 0x8a: return reg | high_bytes;
    case 0x81: case 0x83: return f->digit == 7 || (is_wide && (f->digit == 0 || f->digit == 5)) ? none : rm;
    case 0x80: case 0x88: case 0x89: case 0xc0: case 0xc1: case 0xd0 ... 0xd3: case 0xfe: return rm | byte_form;
    case 0xc6: case 0xc7: return rm | byte_form | (f->digit ? 1u << RAX : none);
    case 0xf6: case 0xf7: return f->digit < 4 ? rm | byte_form : 1u << RAX | 1u << RDX;
    case 0xff: return is_wide || f->digit > 1 ? none : rm;
    case 0x190 ... 0x19f: return rm | high_bytes;
    case 0x1a4: case 0x1a5: case 0x1ac: case 0x1ad: case 0x17e: case 0x314 ... 0x317: return rm;
    case 0x2f0 ... 0x2f7: return reg | vex;
    /* Vector instructions that write no general register. */
    case 0x110 ... 0x117: case 0x128 ... 0x12b: case 0x151 ... 0x177: case 0x17f: case 0x1c2: case 0x1c4: case 0x1c6:
    case 0x1d0 ... 0x1d6: case 0x1d8 ... 0x1fe: case 0x200 ... 0x2df: case 0x300 ... 0x30f: case 0x318 ... 0x35f:
    case 0x3cc ... 0x3df:
      return none;
    case 0xc8: case 0xc9: case 0xd5: return -1; /* enter, leave, and APX's prefix */
    default: return ~(1u << RSP) | (f->has_modrm ? reg | rm | vex : in_opcode);
  }
}

static uint32_t plain_form_of(const Fields *f) {
  unsigned code = f->map << 8 | f->opcode;
  if (f->is_vex || f->repeats || f->locks) return 0;
  switch (code) {
    case 0x00 ... 0x3f: case 0x50 ... 0x5f: case 0x63: case 0x70 ... 0x7f: case 0x84: case 0x85: case 0x88 ... 0x8b: case 0x8d:
    case 0xb8 ... 0xbf: case 0xe8: case 0xe9: case 0xeb: case 0x180 ... 0x18f: case 0x1b6: case 0x1b7:
      return 1 << 16 | code;
    case 0x80 ... 0x83: case 0xc1: case 0xc6: case 0xc7: case 0xff: return 1 << 16 | f->digit << 12 | code;
    default: return 0;
  }
}

static Exit exit_of(const Fields *f) {
  if (f->is_vex) return EXIT_ANYWHERE;
  switch (f->map << 8 | f->opcode) {
    case 0x70 ... 0x7f: case 0xe0 ... 0xe3: case 0x180 ... 0x18f: return EXIT_CONDITIONAL;
    case 0xe9: case 0xeb: return EXIT_JUMP;
    case 0xe8: return memcmp(f->rest, "\0\0\0", 4) ? EXIT_CALL : EXIT_JUMP; /* That one only pushes its own address. */
    case 0xff: return f->digit == 2 ? EXIT_INDIRECT_CALL : EXIT_ANYWHERE;
    case 0xc2: case 0xc3: return EXIT_RETURN;
    case 0xa4 ... 0xa7: case 0xaa ... 0xaf: return f->repeats ? EXIT_REPEAT : EXIT_ANYWHERE;
    default: return EXIT_ANYWHERE;
  }
}

static Role division(const Fields *f, Decoded *decoded) {
  unsigned size = f->opcode == 0xf6 ? 1 : f->rex & REX_W ? 8 : f->is_16_bit ? 2 : 4;
  add_operand(decoded, general(RAX), MAX(size, 2));
  if (size > 1) add_operand(decoded, general(RDX), size);
  if (f->mod == 3) {
    bool is_high_byte = size == 1 && !f->rex && f->rm >= 4;
    add_operand(decoded, general(f->rm - 4 * is_high_byte), size)->offset = is_high_byte;
  }
  return ROLE_DIVISION;
}

static Role prefetch(const Fields *f, Decoded *decoded) {
  Address address = address_of(f);
  if (address.base >= 0) add_operand(decoded, general(address.base), 8);
  if (address.index >= 0) add_operand(decoded, general(address.index), 8)->shift = address.scale;
  decoded->displacement = address.displacement;
  return ROLE_PREFETCH;
}

static Role role_of(const Fields *f, Decoded *decoded) {
  if (f->is_vex) return ROLE_NONE;
  bool in_memory = f->mod != 3;
  switch (f->map << 8 | f->opcode) {
    case 0xf6: case 0xf7: return f->digit >= 6 ? division(f, decoded) : ROLE_NONE;
    case 0x10d: case 0x118: case 0x11c: return in_memory ? prefetch(f, decoded) : ROLE_NONE;
    case 0x1ae: return in_memory && (f->digit == 7 || (f->digit == 6 && f->is_16_bit)) ? prefetch(f, decoded) : ROLE_NONE;
    case 0x87: return !in_memory && f->reg == 3 && f->rm == 3 ? ROLE_REQUEST : ROLE_NONE;
    case 0x105: return f->is_64_bit ? ROLE_SYSCALL : ROLE_NONE;
    case 0xcd: return !f->is_64_bit && *f->rest == 0x80 ? ROLE_SYSCALL : ROLE_NONE;
    case 0x1a2:
      add_operand(decoded, general(RAX), 4);
      add_operand(decoded, general(RBX), 4);
      add_operand(decoded, general(RCX), 4);
      add_operand(decoded, general(RDX), 4);
      return ROLE_CPUID;
    case 0x1c7: /* rdrand, rdseed and rdpid */
      if (in_memory || f->digit < 6) return ROLE_NONE;
      add_operand(decoded, general(f->rm), f->rex & REX_W ? 8 : f->is_16_bit ? 2 : 4);
      return f->repeats ? ROLE_CPU_NUMBER : ROLE_RANDOM;
    case 0x101: /* xgetbv and rdtscp */
      if (!in_memory && f->digit == 2 && f->rm == 0) {
        add_operand(decoded, general(RAX), 4);
        return ROLE_ENABLED_STATE;
      }
      if (in_memory || f->digit != 7 || f->rm != 1) return ROLE_NONE;
      /* fall through */
    case 0x131:
      add_operand(decoded, general(RAX), 4);
      add_operand(decoded, general(RDX), 4);
      if (f->has_modrm) add_operand(decoded, general(RCX), 4);
      return ROLE_COUNTER;
    default: return ROLE_NONE;
  }
}

static Decoded decode_x86(const uint8_t *bytes, bool is_64_bit) {
  Fields fields = split(bytes, is_64_bit);
  Decoded decoded = {.exit = exit_of(&fields), .changed = changed_by(&fields)};
  decoded.plain_form = plain_form_of(&fields);
  decoded.moves_stack = decoded.changed >> RSP & 1;
  decoded.access = access_of(&fields, &decoded.pointer);
  decoded.role = role_of(&fields, &decoded);
  if (decoded.role == ROLE_NONE) decode_hidden_accesses(&fields, &decoded);
  return decoded;
}

Decoded decode_x86_64(const uint8_t *bytes, Mode unused) { return decode_x86(bytes, true); }

Decoded decode_i686(const uint8_t *bytes, Mode unused) { return decode_x86(bytes, false); }
