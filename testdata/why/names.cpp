namespace shapes {
template <typename T> struct Box {
  T side;
  T area(T scale) const { return side * side * scale; }
};
template struct Box<int>;
} // namespace shapes

int area(int plain) { return plain; }
