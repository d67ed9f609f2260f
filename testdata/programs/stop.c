// Overwrites the registers that a callee may, so that no caller's value is right by luck.
// A debugger then looks from `stopped`.

__attribute__((noinline)) void stopped(void) { __asm__ volatile(""); }

void stop(void) {
#ifdef __x86_64__
  __asm__ volatile(".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n mov $0x5a5a5a5a, %%\\r\n .endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n pcmpeqd %%xmm\\n, %%xmm\\n\n .endr"
                   ::: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#elif defined(__aarch64__)
  __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n mov x\\n, #0x5a5a\n .endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n dup v\\n\\().2d, x0\n .endr\n"
                   ".irp n, 8, 9, 10, 11, 12, 13, 14, 15\n mov v\\n\\().d[1], x0\n .endr"
                   ::: "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15");
#elif defined(__riscv)
  __asm__ volatile(".irp r, a0, a1, a2, a3, a4, a5, a6, a7, t0, t1, t2, t3, t4, t5, t6\n li \\r, 0x5a5\n .endr\n"
                   ".irp r, fa0, fa1, fa2, fa3, fa4, fa5, fa6, fa7, ft0, ft1, ft2, ft3, ft4, ft5, ft6, ft7, ft8, ft9, ft10, ft11\n"
                   "fcvt.d.w \\r, a0\n .endr"
                   ::: "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t0", "t1", "t2", "t3", "t4", "t5", "t6");
#else
  __asm__ volatile(".irp r, r0, r1, r2, r3, r12\n movw \\r, #0x5a5a\n .endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n vmov d\\n, r0, r1\n .endr"
                   ::: "r0", "r1", "r2", "r3", "r12");
#endif
  stopped();
  __asm__ volatile("");
}
