// A debugger looks from `stopped`. Neither function saves a register.
__attribute__((optnone)) void stopped(void) {}
__attribute__((optnone)) void stop(void) { stopped(); }
