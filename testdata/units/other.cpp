#include "shapes.h"

int geometry::Shape::made = 100;

int other_sum(int seed) {
    geometry::Row<int> row = {{seed, seed * 2}};
    geometry::Row<short, 3> small = {{1, 2, (short)seed}};
    return row.sum() + small.sum();
}

#ifdef WITH_LIBRARY
// The standard library brings deep inlining and thousands of instantiations.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

int tally(int count) {
    std::map<std::string, std::vector<int>> groups;
    std::variant<int, std::string> either = std::to_string(count);
    auto bias = std::make_shared<int>(count);
    std::function<int(int)> biased = [bias](int value) { return value + *bias; };
    for (int i = 0; i < count; i++)
        groups[std::to_string(i)].push_back(biased(i));
    std::sort(groups["1"].begin(), groups["1"].end());
    return std::visit([](auto &held) { return (int)sizeof held; }, either) + groups.size();
}
#endif
