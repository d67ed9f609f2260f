// One of each kind of type, scope and import that clang describes for C++.
#include "shapes.h"

using namespace geometry;
using geometry::Row;
namespace geo = geometry;

struct Wide : virtual Shape { int width = 3; };
struct Tall : virtual Shape { int height = 5; };

class Box final : public Wide, public Tall {
    friend struct Failure;
    mutable int uses : 4;

public:
    explicit Box(int uses) : uses(uses) {}
    int area() const override { return ++uses, width * height; }
    auto twice() && { return 2 * area(); }
};

struct Failure { int code; };

int counter = 11;

template <template <class, int> class Holder, int *Counter, bool Flag, class... Rest>
struct Generic {
    Holder<char, 1> held = {{'g'}};
    int count() { return *Counter + sizeof...(Rest); }
};

namespace {
int hidden = 13;
}

Box box(2);
Shape *shape = &box;
Kind kind = Kind::Pointed;
Generic<Row, &counter, true, long, Box *> generic;
int Wide::*field = &Wide::width;
int (Shape::*method)() const = &Shape::area;
decltype(nullptr) nothing;
thread_local Row<int> per_thread = {{20, 22}};

__attribute__((noinline)) void stop() { __asm__ volatile("" ::: "memory"); }

__attribute__((noinline)) int risky(int &&value) {
    if (value > 0)
        throw Failure{value};
    return value;
}

template <class F> __attribute__((noinline)) int apply(F function, int argument) {
    return function(argument);
}

int main(int argc, char **) {
    struct Local { int kept; } local = {argc};
    using geo::Kind;
    auto add = [&local, argc](int more) { return local.kept + argc + more; };
    int total = apply(add, hidden++) + generic.count() + Box(1).twice();
    try {
        total += risky(argc + 1);
    } catch (const Failure &failure) {
        total += failure.code;
    }
    total += per_thread.sum() + other_sum(argc) + (shape->*method)();
    stop();
    return total + hidden == Shape::corners * Shape::tolerance;
}
