/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A valgrind tool that follows secrets through a program, bit by bit, and records where execution depends on them.
 *
 * The method is dynamic taint analysis at bit precision, as in ctgrind. Each bit of a register or of memory has a shadow
 * bit, which is 1 if it may depend on a secret. The tool writes a log, and vestigia judges it. It reads no debug
 * information, replaces no function, and looks for no memory errors.
 *
 * A block of code is translated in three steps: prepare.c, VEX's optimiser, then instrument.c and calls.c. */
#include "tool.h"

#include "pub_tool_options.h"
#include "valgrind.h"

#include "arch.h"
#include "calls.h"
#include "cpu.h"
#include "instrument.h"
#include "kernel.h"
#include "memory.h"
#include "objects.h"
#include "outside.h"
#include "mode.h"
#include "prepare.h"
#include "requests.h"

Options options = {.quick_after = -1};
const VexGuestLayout *guest_layout;

static void print_usage(void) {
  VG_(printf)("    --randomness=after-mark|secret|public  which of the system's randomness is secret [after-mark]\n"
              "    --seed=N                 chooses the values of secret randomness [0]\n"
              "    --only-marks=KEY,...     ignore all marks but these, by their keys in an earlier run's log\n"
              "    --copies-of=KEY,...      extend these marks of constants to the compiler's copies of them\n"
              "    --cpu=N:N:...            what the program is told about the CPU, as cpu.h describes\n"
              "    --cpuinfo=FILE           what it reads in place of /proc/cpuinfo\n"
              "    --quick-after=N          change to the quick rules after N blocks without a leak [never]\n"
              "    --hooks=DESCRIPTOR       a socket on which vestigia says which functions and files to act on\n"
              "    --heaviest-block=N       end a block of code at about this many statements [by architecture]\n"
              "    --list-blocks=no|yes     record each block of code that runs after the first mark [no]\n"
              "    --watch-publics=no|yes   record whether a declassified value is used [no]\n"
              "    --exact-faults=no|yes    let a handler resume after a memory fault, which is slower [no]\n");
}

static Bool take_option(const HChar *argument) {
  if VG_XACT_CLO (argument, "--randomness=after-mark", options.randomness, RANDOMNESS_AFTER_MARK) {
  } else if VG_XACT_CLO (argument, "--randomness=secret", options.randomness, RANDOMNESS_SECRET) {
  } else if VG_XACT_CLO (argument, "--randomness=public", options.randomness, RANDOMNESS_PUBLIC) {
  } else if VG_INT_CLO (argument, "--seed", options.seed) {
  } else if VG_INT_CLO (argument, "--hooks", options.hooks) {
  } else if VG_STR_CLO (argument, "--only-marks", options.only_marks) {
  } else if VG_STR_CLO (argument, "--copies-of", options.copies_of) {
  } else if VG_STR_CLO (argument, "--cpu", options.cpu) {
  } else if VG_STR_CLO (argument, "--cpuinfo", options.cpuinfo) {
  } else if VG_INT_CLO (argument, "--quick-after", options.quick_after) {
  } else if VG_BINT_CLO (argument, "--heaviest-block", options.heaviest_block, 100, 1000000) {
  } else if VG_BOOL_CLO (argument, "--list-blocks", options.list_blocks) {
  } else if VG_BOOL_CLO (argument, "--watch-publics", options.watch_publics) {
  } else if VG_BOOL_CLO (argument, "--exact-faults", options.exact_faults) {
  } else {
    return False;
  }
  return True;
}

void give_up(const HChar *cause) {
  RECORD("failure %s", cause);
  VG_(exit)(1);
}

void doubt(const HChar *cause) {
  static const HChar *last;
  if (cause != last) RECORD("doubt %s", cause);
  last = cause;
}

void ask_for(const HChar *what) {
  RECORD("needs-%s", what);
  VG_(exit)(1);
}

/* Reading debug information is most of valgrind's start-up, and some versions give up on some compilers' output. */
ULong __wrap_vgPlain_di_notify_mmap(Addr start, Bool allow_own_files, Int descriptor) { return 0; }

static void start(void) {
  VexControl *vex = &VG_(clo_vex_control);
  if (!options.heaviest_block) options.heaviest_block = arch.has_room_for_spills ? 1200 : 400;
  vex->guest_chase = False; /* It would hide calls, and fuse `a && b` into one branch. */
  vex->iropt_unroll_thresh = 0;
  vex->iropt_register_updates_default = options.exact_faults ? VexRegUpdAllregsAtMemAccess : VexRegUpdSpAtMemAccess;
  VG_(clo_px_file_backed) = vex->iropt_register_updates_default;
  calls_start();
  kernel_start();
  outside_start();
  RECORD("start %d.%d", __VALGRIND_MAJOR__, __VALGRIND_MINOR__);
  cpu_start();
}

static IRSB *translate(VgCallbackClosure *closure, IRSB *block, const VexGuestLayout *layout,
                       const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word, IRType host_word) {
  Span span = prepared_span();
  guest_layout = layout;
  if (is_tracking) {
    objects_note_run(span.start, span.end);
    if (memory_first_secret(span.start, span.end - span.start)) doubt("the harness ran code whose own bytes are secret");
    block = instrument(block, span.start);
  }
  calls_instrument(block, span);
  return outside_instrument(block, closure->nraddr);
}

static void finish(Int status) { RECORD("end"); }

static void declare(void) {
  VG_(details_name)("vestigia");
  VG_(details_version)(NULL);
  VG_(details_description)("a tracker of secrets");
  VG_(details_copyright_author)("Part of vestigia-nix, under the GNU GPL, version 2 or later.");
  VG_(details_bug_reports_to)("the maintainers of vestigia-nix");
  VG_(details_avg_translation_sizeB)(500);
  VG_(basic_tool_funcs)(start, translate, finish);
  VG_(needs_command_line_options)(take_option, print_usage, print_usage);
  VG_(needs_client_requests)(answer_request);
  kernel_declare();
}

VG_DETERMINE_INTERFACE_VERSION(declare)
