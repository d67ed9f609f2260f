// Unwinds through frames that hold objects, and catches by value, by reference and by base.

#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Overdrawn : std::runtime_error {
  Overdrawn(long missing) : std::runtime_error("overdrawn"), missing(missing) {}
  long missing;
};

struct Entry {
  enum class Kind : unsigned char { Deposit, Withdrawal, Interest } kind;
  int amount;
  double rate;
};

thread_local int open_guards;

struct Guard {
  explicit Guard(int weight) : weight(weight) { open_guards += weight; }
  ~Guard() { open_guards -= weight; }
  int weight;
};

struct Account {
  virtual ~Account() = default;
  virtual long limit() const { return 0; }
  long balance = 0;
};

struct Credit : Account {
  long limit() const override { return -allowance; }
  short allowance = 40;
};

[[gnu::noinline]] void apply(Account &account, Entry entry) {
  Guard guard(entry.amount & 7);
  long next = account.balance;
  switch (entry.kind) {
  case Entry::Kind::Deposit: next += entry.amount; break;
  case Entry::Kind::Withdrawal: next -= entry.amount; break;
  case Entry::Kind::Interest: next += static_cast<long>(next * entry.rate); break;
  }
  if (entry.amount == 13) throw entry.amount;
  if (long least = account.limit(); next < least) throw Overdrawn(least - next);
  account.balance = next;
}

template <typename Report>
[[gnu::noinline]] int replay(Account &account, const std::vector<Entry> &entries, Report report) {
  int refused = 0;
  float share = 0;
  for (const Entry &entry : entries) {
    std::string note = "entry " + std::to_string(entry.amount);
    try {
      apply(account, entry);
      share += 0.25f;
    } catch (const Overdrawn &error) {
      long missing = error.missing;
      report(note, missing);
      refused++;
    }
  }
  return refused + static_cast<int>(share);
}

[[gnu::noinline]] long audit(int seed) {
  auto account = seed % 2 ? std::make_unique<Account>() : std::make_unique<Credit>();
  std::vector<Entry> entries;
  for (int index = 0; index < 6; index++)
    entries.push_back({static_cast<Entry::Kind>((seed + index) % 3), seed * index * 5 % 47 + 3, 0.5 / seed});
  long total = 0;
  try {
    Guard guard(seed);
    total += replay(*account, entries, [&](const std::string &note, long missing) {
      total += missing + note.size();
    });
  } catch (int unlucky) {
    total -= unlucky;
  } catch (const std::exception &) {
    return -1;
  }
  return total + account->balance;
}

int main() {
  long sum = 0;
  for (int seed = 1; seed <= 6; seed++) sum += audit(seed);
  std::printf("%ld, %d guards open\n", sum, open_guards);
  return open_guards;
}
