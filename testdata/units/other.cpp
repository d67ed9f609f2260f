#include "shapes.h"

int geometry::Shape::made = 100;

int other_sum(int seed) {
    geometry::Row<int> row = {{seed, seed * 2}};
    geometry::Row<short, 3> small = {{1, 2, (short)seed}};
    return row.sum() + small.sum();
}
