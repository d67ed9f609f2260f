/* More live values than registers, so that vector and scalar registers are spilled. */
#include "ids.h"

#define EIGHT(F, p) F(p##0) F(p##1) F(p##2) F(p##3) F(p##4) F(p##5) F(p##6) F(p##7)
#define ALL(F) EIGHT(F, a) EIGHT(F, b) EIGHT(F, c) EIGHT(F, d)
#define LOAD(name) int name = *in;
#define STORE(name) *out = name;
#define LOAD_UNIFORM(name) int name = __builtin_amdgcn_readfirstlane(*in);
#define STORE_UNIFORM(name) __builtin_amdgcn_s_sendmsg(1, name);

__attribute__((amdgpu_num_vgpr(24))) kernel void vectors(global volatile int *out,
                                                         global volatile int *in) {
  in += global_id();
  long wide = *(global volatile long *)in;
  ALL(LOAD)
  ALL(STORE)
  *(global volatile long *)out = wide;
}

__attribute__((amdgpu_num_sgpr(32))) kernel void scalars(global volatile int *in) {
  ALL(LOAD_UNIFORM)
  ALL(STORE_UNIFORM)
}
