/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cpu.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST_ANSWERS = 64, STATE_LEAF = 13, HWPROBE_NUMBER = 258 };
static const uint64_t ANY_DETAIL = 0xffffffff;

typedef struct {
  uint64_t question, detail, words[4];
} Answer;

static Answer answers[MOST_ANSWERS];
static unsigned answer_count;
static bool has_answers;
static const char *cpuinfo;
static __thread Answer asked;

void cpu_configure(const char *text) {
  uint64_t *number = (uint64_t *)answers, *end = (uint64_t *)(answers + MOST_ANSWERS);
  for (char *rest = (char *)text; *rest && number < end; rest += *rest != 0) *number++ = g_ascii_strtoull(rest, &rest, 16);
  answer_count = (Answer *)number - answers;
  has_answers = answer_count > 0;
}

/* Takes QEMU's answer, and returns the one to give. */
static Answer exchange(Answer of_qemu) {
  for (Answer *each = answers; each < answers + answer_count; each++)
    if (each->question == of_qemu.question && (each->detail == of_qemu.detail || each->detail == ANY_DETAIL))
      return has_answers ? *each : of_qemu;
  if (has_answers) return (Answer){0};
  if (answer_count < MOST_ANSWERS) answers[answer_count++] = of_qemu;
  return of_qemu;
}

uint64_t cpu_capabilities(uint64_t type, uint64_t value) {
  return type == AT_HWCAP || type == AT_HWCAP2 ? exchange((Answer){type, 0, {value}}).words[0] : value;
}

void cpu_replace_cpuinfo(const char *path) { cpuinfo = path; }

void cpu_note_opening(uint64_t path, int descriptor) {
  char name[sizeof "/proc/cpuinfo"];
  if (!cpuinfo || !guest_load(path, name, sizeof name) || memcmp(name, "/proc/cpuinfo", sizeof name)) return;
  int ours = open(cpuinfo, O_RDONLY);
  dup2(ours, descriptor);
  close(ours);
}

void cpu_answer_hwprobe(uint64_t pairs, uint64_t count) {
  for (uint64_t pair[2]; count-- && guest_load(pairs, pair, sizeof pair); pairs += sizeof pair) {
    pair[1] = exchange((Answer){HWPROBE_NUMBER, pair[0], {pair[1]}}).words[0];
    guest_store(pairs, pair, sizeof pair);
  }
}

void cpu_note_question(const Decoded *decoded) {
  asked = (Answer){.question = decoded->role == ROLE_ENABLED_STATE ? STATE_LEAF : decoded->question};
  if (asked.question) return;
  asked.question = (uint32_t)guest_read(decoded->operands[0].reg); /* cpuid takes them in eax and ecx. */
  asked.detail = (uint32_t)guest_read(decoded->operands[2].reg);
}

void cpu_answer(const Decoded *decoded) {
  for (unsigned i = 0; i < decoded->operand_count; i++) asked.words[i] = guest_read(decoded->operands[i].reg);
  Answer answer = exchange(asked);
  for (unsigned i = 0; i < decoded->operand_count; i++) guest_write(decoded->operands[i].reg, answer.words[i]);
}

void cpu_describe(GString *json) {
  g_string_append(json, "\"answers_of_qemu\":[");
  for (unsigned i = 0; !has_answers && i < answer_count; i++) {
    const uint64_t *numbers = (uint64_t *)&answers[i];
    for (unsigned n = 0; n < sizeof(Answer) / sizeof *numbers; n++)
      g_string_append_printf(json, "%s%" PRIu64, n ? "," : i ? ",[" : "[", numbers[n]);
    g_string_append(json, "]");
  }
  g_string_append(json, "],");
}
