// Loses a variable before any link. `checks/report/binaries.rs` names its lines.
__attribute__((noinline)) void use(int x) { __asm__ volatile("" : : "r"(x)); }
int *cell;

int main(void) {
  int unread = *cell;
  use(1);
  use(2);
  return 0;
}
