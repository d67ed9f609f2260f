%pair = type { i32, ptr }

@table = constant [1 x ptr] [ptr blockaddress(@jump, %5)]
@cell = global %pair { i32 -1, ptr getelementptr inbounds (i8, ptr @cell, i32 4) }, align 8

define i32 @jump(i32 signext %0, ptr %p) !dbg !1 {
  ; A comment lasts until its function is edited.
  %2 = add nuw nsw i32 %0, 1, !dbg !3
    #dbg_value(i32 %2, !2, !DIExpression(), !3)
  %3 = load ptr, ptr %p, align 4, !dbg !3, !noundef !0
    #dbg_value(!DIArgList(i32 %0, ptr %3), !2, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !3)
  indirectbr ptr %3, [label %4, label %5]

4:                                                ; preds = %1
  switch i32 %0, label %5 [
    i32 -7, label %"the end"
  ]

5:                                                ; preds = %4, %1
  %6 = phi i32 [ %0, %1 ], [ 3, %4 ]
  ret i32 %6

"the end":                                        ; preds = %4
  unreachable
}

define void @rest(ptr %p, <2 x float> %v) personality ptr @jump {
entry:
  %slot = alloca %pair, i32 2, align 8
  %field = getelementptr inbounds nuw %pair, ptr %slot, i32 0, i32 1
  %old = cmpxchg weak ptr %p, i32 0, i32 1 syncscope("agent") acq_rel monotonic, align 4
  %won = extractvalue { i32, i1 } %old, 1
  %sum = fadd fast <2 x float> %v, <float 1.500000e+00, float 0x3FB99999A0000000>
  %lane = extractelement <2 x float> %sum, i64 0
  store atomic volatile float %lane, ptr %field release, align 4
  %root = tail call nnan noundef float @root(float noundef %lane) #0
  invoke void (...) %p(i1 zeroext %won) [ "deopt"(float %root) ]
          to label %done unwind label %pad

pad:                                              ; preds = %entry
  %thrown = landingpad { ptr, i32 }
          cleanup
          catch ptr null
  resume { ptr, i32 } %thrown

done:                                             ; preds = %entry
  ret void
}

declare float @root(float) memory(argmem: read)

attributes #0 = { nounwind willreturn }

!0 = !{}
!1 = distinct !DISubprogram(name: "jump")
!2 = !DILocalVariable(name: "next", scope: !1)
!3 = !DILocation(line: 2, scope: !1)
