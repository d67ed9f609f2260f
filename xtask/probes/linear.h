// What the probes of encodings share.
#ifndef VARLOC_LINEAR_H
#define VARLOC_LINEAR_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/bit.h"
#include <string>

using Word = uint32_t;

// A linear map over GF(2), found by elimination.
struct Map {
  Word from[32] = {}, to[32] = {};

  bool add(Word number, Word word) {
    for (int bit = 31; bit >= 0; bit--) {
      if (!(number >> bit & 1))
        continue;
      if (!from[bit])
        return from[bit] = number, to[bit] = word, true;
      number ^= from[bit], word ^= to[bit];
    }
    return word == 0;
  }

  Word apply(Word number) const {
    Word word = 0;
    for (int bit = 31; bit >= 0; bit--)
      if (number >> bit & 1)
        number ^= from[bit], word ^= to[bit];
    return word;
  }

  std::string runs() const {
    Word columns[33] = {};
    for (int bit = 0; bit < 32; bit++)
      columns[bit] = apply(1u << bit);
    std::string text;
    for (int bit = 0; bit < 32; bit++)
      while (columns[bit]) {
        int place = llvm::countr_zero(columns[bit]), count = 0;
        for (;
             place + count < 32 && columns[bit + count] >> (place + count) & 1;
             count++)
          columns[bit + count] ^= 1u << (place + count);
        text += (text.empty() ? "" : ",") + std::to_string(bit) + "+" +
                std::to_string(count) + "@" + std::to_string(place);
      }
    return text;
  }
};

inline std::string hex(Word word) { return llvm::utohexstr(word, true); }

#endif
