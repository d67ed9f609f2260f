/* One of each kind of type, scope and global that clang describes for C. */
#include <stdarg.h>
#include <stdio.h>

#define LIMIT 3
#define TWICE(x) ((x) + (x))

typedef int lanes __attribute__((vector_size(16)));
typedef void (*handler)(int, ...);
enum sign { NEGATIVE = -1, ZERO, POSITIVE };
enum wide { HUGE_ONE = 0xfedcba9876543210ull };
struct opaque;

struct flags {
    unsigned ready : 1;
    signed level : 5;
    unsigned : 0;
    unsigned long long big : 40;
    enum sign sign : 2;
};

struct __attribute__((packed)) tight {
    char tag;
    unsigned straddles : 30;
};

struct node {
    struct node *next;
    const volatile char *restrict label;
    union {
        float real;
        unsigned char bytes[4];
    };
    _Alignas(16) short grid[2][LIMIT];
    struct opaque *hidden;
    long tail[];
};

struct flags flags = {1, -7, 0x123456789aull, NEGATIVE};
struct tight tight = {'t', 0x2345678};
struct node head = {&head, "head", {.real = 1.5f}, {{1, 2, 3}, {4, 5, 6}}};
lanes vector = {1, 2, 3, 4};
enum wide wide = HUGE_ONE;
_Atomic int shared = 9;
_Complex double wave = 2.0;
_BitInt(17) odd = -5;
handler on_event;
__thread int per_thread = 42;
static const int folded = 1234;
static int first_merged = 1, second_merged = 2;
static struct { int used, unused; } split = {3, 4};

static inline int clamp(int value, int top) {
    if (top < 0) {
        int value = second_merged; /* No code is left of this once inlined. */
        return value;
    }
    if (value > top) {
        int excess = value - top;
        second_merged += excess;
        return top;
    }
    return value;
}

__attribute__((noinline)) int sum(int count, ...) {
    static int calls = 5;
    int cells[count];
    int total = calls++;
    va_list rest;
    va_start(rest, count);
    for (int i = 0; i < count; i++)
        cells[i] = clamp(va_arg(rest, int), LIMIT);
    va_end(rest);
again:
    total += cells[--count];
    if (count)
        goto again;
    return total;
}

__attribute__((noinline)) void stop(void) { __asm__ volatile("" ::: "memory"); }

__attribute__((noinline)) int bump(int by) {
    struct local { int a, b; } pair = {first_merged += by, second_merged += by};
    split.used += by;
    return sum(2, pair.a, pair.b);
}

int main(int argc, char **argv) {
    int result = bump(argc) + TWICE(folded) + per_thread;
    stop();
    printf("%d %d %d %d\n", result, first_merged, second_merged, split.used);
    return argv == 0;
}
