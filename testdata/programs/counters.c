// Loops in which clang's strength reduction reuses a sum only if a variable's record names it.
void use(int);
int get(int);

void after_a_sum(int count, int start) {
  int base = start + 2;
  for (long i = 0; i < count; i++) {
    int scaled = get(i) + base * 2;
    use(scaled);
    use(base + i);
  }
}

void in_an_outer_loop(int count) {
  for (int j = 0; j < count; j++) {
    int base = get(j) + 1;
    for (long i = 0; i < count; i++) {
      int shifted = get(i) + base + 2;
      if (get(0))
        use(shifted);
      use(base + i);
    }
  }
}
