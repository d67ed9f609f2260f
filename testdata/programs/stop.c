// Overwrites the registers that a callee may, so that no caller's value is right by luck.
// A debugger then looks from `stopped`.

__attribute__((noinline)) void stopped(void) { __asm__ volatile(""); }

void stop(void) {
#ifdef __x86_64__
  __asm__ volatile(".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n mov $0x5a5a5a5a, %%\\r\n .endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n pcmpeqd %%xmm\\n, %%xmm\\n\n .endr"
                   ::: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#else
  __asm__ volatile(".irp r, r0, r1, r2, r3, r12\n movw \\r, #0x5a5a\n .endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n vmov d\\n, r0, r1\n .endr"
                   ::: "r0", "r1", "r2", "r3", "r12");
#endif
  stopped();
  __asm__ volatile("");
}
