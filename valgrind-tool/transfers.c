/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "transfers.h"

#include "pub_tool_vkiscnums.h"

#include "outside.h"
#include "mode.h"

Source source_of_syscall(UInt number, const UWord *arguments) {
  Source source = {0};
  Int descriptor = arguments[0];
  switch (number) {
    case __NR_read: case __NR_pread64: case __NR_readv: case __NR_preadv: case __NR_preadv2:
      source.is_read = True;
      break;
#ifdef __NR_sendfile64
    case __NR_sendfile64:
#endif
    case __NR_sendfile: descriptor = arguments[1]; /* fall through */
    case __NR_splice: case __NR_tee: case __NR_copy_file_range:
      source.is_passed = True;
      break;
    default: return source;
  }
  return VG_(fstat)(descriptor, &source.file) ? (Source){0} : source;
}

Buffer buffer_of_receive(UInt number, const UWord *arguments) {
  Bool receives = number == __NR_recvfrom;
#ifdef __NR_recv
  receives |= number == __NR_recv;
#endif
#ifdef __NR_socketcall /* Its second argument points at those of the real call. */
  if (number == __NR_socketcall && (arguments[0] == VKI_SYS_RECV || arguments[0] == VKI_SYS_RECVFROM)) {
    receives = VG_(am_is_valid_for_client)(arguments[1], 3 * sizeof(UWord), VKI_PROT_READ);
    arguments = (const UWord *)arguments[1];
  }
#endif
  return receives ? (Buffer){arguments[1], arguments[2]} : (Buffer){0};
}

/* Whether it is /proc/PID/mem. */
static Bool is_memory(Int descriptor, const struct vg_stat *file) {
  if (!VKI_S_ISREG(file->mode) || file->size) return False;
  HChar link[32], path[64] = {0};
  VG_(sprintf)(link, "/proc/self/fd/%d", descriptor);
  VG_(readlink)(link, path, sizeof path - 1);
  return !VG_(strncmp)(path, "/proc/", 6) && VG_STREQ(VG_(basename)(path), "mem");
}

void doubt_unseen_copy(UInt number, const UWord *arguments, const Source *source, Bool is_source_secret) {
  if (source->is_passed && is_source_secret) doubt("the kernel passed secret bytes from one descriptor to another");
  if (!is_tracking && !outside_has_files()) return;
  if (number == __NR_process_vm_readv || (source->is_read && is_memory(arguments[0], &source->file)))
    doubt("the harness read memory through the kernel, by process_vm_readv or /proc/PID/mem");
  if (number == __NR_io_uring_setup || number == __NR_io_uring_enter || number == __NR_io_submit)
    doubt("the harness used asynchronous I/O, by io_uring or io_submit");
}
