/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cpu.h"

#include "pub_tool_libcproc.h"

enum { MOST_ANSWERS = 64, AT_IGNORE = 1, AT_HWCAP = 16, AT_HWCAP2 = 26 };
static const ULong ANY_DETAIL = 0xffffffff;

static Answer answers[MOST_ANSWERS], no_answer;
static Int answer_count;

const Answer *cpu_answer(ULong question, ULong detail) {
  for (const Answer *each = answers; each < answers + answer_count; each++)
    if (each->question == question && (each->detail == detail || each->detail == ANY_DETAIL)) return each;
  return &no_answer;
}

#if defined(VGA_amd64) || defined(VGA_x86)
static void tell_loader(void) {}
#else
/* Outside x86, a program learns of the CPU from the auxiliary vector, which follows the environment. */
static void set_auxiliary(UWord type) {
  UWord *entry = (UWord *)VG_(client_envp), *place = NULL;
  while (*entry++) continue;
  for (; entry[0]; entry += 2) /* valgrind blanks the entries that it does not know. */
    if (entry[0] == type || (entry[0] == AT_IGNORE && !place)) place = entry;
  const Answer *answer = cpu_answer(type, 0);
  if (place && answer != &no_answer) place[0] = type, place[1] = answer->words[0];
}

static void tell_loader(void) {
  set_auxiliary(AT_HWCAP);
  set_auxiliary(AT_HWCAP2);
}
#endif

void cpu_start(void) {
  ULong *number = (ULong *)answers, *end = (ULong *)(answers + MOST_ANSWERS);
  for (HChar *text = (HChar *)options.cpu; text && *text && number < end; text += *text != 0)
    *number++ = VG_(strtoull16)(text, &text);
  answer_count = (Answer *)number - answers;
  tell_loader();
}
