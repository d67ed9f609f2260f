/* The work-item functions, without a device library. */
#define GROUP 64

static inline __attribute__((always_inline, nodebug)) uint local_id(void) {
  return __builtin_amdgcn_workitem_id_x();
}

static inline __attribute__((always_inline, nodebug)) uint global_id(void) {
  return __builtin_amdgcn_workgroup_id_x() * GROUP + local_id();
}

static inline __attribute__((always_inline, nodebug)) void group_barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
