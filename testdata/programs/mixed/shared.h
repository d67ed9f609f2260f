extern "C" void note(int value);

// Each object that uses this has a copy, in a COMDAT group.
template <typename T> __attribute__((noinline)) T scaled(T value, T factor) {
  T product = value * factor;
  note(product);
  return product;
}
