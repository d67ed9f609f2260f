// Shared by two objects, so that the linker has copies of these functions to discard.
namespace geometry {
inline namespace v1 {

enum class Kind : unsigned char { Round = 1, Pointed = 200 };

struct Shape {
    static constexpr double tolerance = 0.25;
    static const int corners = -4;
    static int made;
    Shape() { ++made; }
    Shape(const Shape &) = delete;
    virtual ~Shape() {}
    virtual int area() const = 0;
    virtual Kind kind() const & { return Kind::Round; }

protected:
    int id = 7;
};

template <class T, int N = 2> struct Row {
    T cells[N];
    __attribute__((noinline)) T sum() const {
        T total = T();
        for (const T &cell : cells)
            total += cell;
        return total;
    }
};

} // namespace v1
} // namespace geometry

int other_sum(int seed);
