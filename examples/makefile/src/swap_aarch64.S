/* void swap_aarch64(uint64_t a[4], uint64_t b[4], uint64_t mask), with NEON */
        .text
        .globl  swap_aarch64
swap_aarch64:
        dup     v3.2d, x2
        .irp    at, 0, 16
        ldr     q0, [x0, \at]
        ldr     q1, [x1, \at]
        mov     v2.16b, v0.16b
        bit     v0.16b, v1.16b, v3.16b
        bit     v1.16b, v2.16b, v3.16b
        str     q0, [x0, \at]
        str     q1, [x1, \at]
        .endr
        ret

        .section .note.GNU-stack, "", %progbits
