/* void swap_x86_64(uint64_t a[4], uint64_t b[4], uint64_t mask), with SSE2 */
        .text
        .globl  swap_x86_64
swap_x86_64:
        movq    %rdx, %xmm3
        punpcklqdq %xmm3, %xmm3
        .irp    at, 0, 16
        movdqu  \at(%rdi), %xmm0
        movdqu  \at(%rsi), %xmm1
        movdqa  %xmm0, %xmm2
        pxor    %xmm1, %xmm2
        pand    %xmm3, %xmm2
        pxor    %xmm2, %xmm0
        pxor    %xmm2, %xmm1
        movdqu  %xmm0, \at(%rdi)
        movdqu  %xmm1, \at(%rsi)
        .endr
        ret

        .section .note.GNU-stack, "", %progbits
