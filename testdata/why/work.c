// Loses variables in several ways. `checks/report/binaries.rs` names its lines.
int next(int);
void use(int);

static inline int twice(int k) {
  int doubled = k * 2;
  use(doubled);
  return doubled + 1;
}

int work(int n, int m) {
  int a = next(n);
  int dead = next(a) * 3;
  use(a);
  int sum = 0;
  for (int i = 0; i < m; i++)
    sum += twice(i + a);
  use(sum);
  int late;
  use(7);
  late = next(sum);
  use(1);
  return late;
}
