; Exercises: dead udiv, urem, select, umax, freeze, checked add, sitofp and rotate with live operands.
; Right answer: v_udiv 14, v_urem 2, v_select 7, v_umax 100, v_freeze 100, v_checked 107, v_float 100, v_rotate 800.

@sink = global i64 0

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f(i32 %a, i32 %b) noinline uwtable !dbg !4 {
  %q = udiv i32 %a, %b, !dbg !102
    #dbg_value(i32 %q, !20, !DIExpression(), !102)
  %r = urem i32 %a, %b, !dbg !103
    #dbg_value(i32 %r, !21, !DIExpression(), !103)
  %c = icmp ult i32 %a, %b, !dbg !104
  %s = select i1 %c, i32 %a, i32 %b, !dbg !105
    #dbg_value(i32 %s, !22, !DIExpression(), !105)
  %m = call i32 @llvm.umax.i32(i32 %a, i32 %b), !dbg !106
    #dbg_value(i32 %m, !23, !DIExpression(), !106)
  %z = freeze i32 %a, !dbg !107
    #dbg_value(i32 %z, !24, !DIExpression(), !107)
  %o = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %a, i32 %b), !dbg !108
  %e = extractvalue {i32, i1} %o, 0, !dbg !109
    #dbg_value(i32 %e, !25, !DIExpression(), !109)
  %fl = sitofp i32 %a to float, !dbg !110
    #dbg_value(float %fl, !26, !DIExpression(), !110)
  %ro = call i32 @llvm.fshl.i32(i32 %a, i32 %a, i32 3), !dbg !111
    #dbg_value(i32 %ro, !27, !DIExpression(), !111)
  call void @stop(), !dbg !112
  store volatile i32 %a, ptr @sink, !dbg !113
  store volatile i32 %b, ptr @sink, !dbg !114
  ret void, !dbg !115
}

define i32 @main() uwtable {
  call void @f(i32 100, i32 7)
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "unsalvaged-ops.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20, !21, !22, !23, !24, !25, !26, !27}
!10 = !DIBasicType(name: "unsigned int", size: 32, encoding: DW_ATE_unsigned)
!11 = !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)
!20 = !DILocalVariable(name: "v_udiv", scope: !4, file: !1, line: 1, type: !10)
!21 = !DILocalVariable(name: "v_urem", scope: !4, file: !1, line: 1, type: !10)
!22 = !DILocalVariable(name: "v_select", scope: !4, file: !1, line: 1, type: !10)
!23 = !DILocalVariable(name: "v_umax", scope: !4, file: !1, line: 1, type: !10)
!24 = !DILocalVariable(name: "v_freeze", scope: !4, file: !1, line: 1, type: !10)
!25 = !DILocalVariable(name: "v_checked", scope: !4, file: !1, line: 1, type: !10)
!26 = !DILocalVariable(name: "v_float", scope: !4, file: !1, line: 1, type: !11)
!27 = !DILocalVariable(name: "v_rotate", scope: !4, file: !1, line: 1, type: !10)
!102 = !DILocation(line: 2, scope: !4)
!103 = !DILocation(line: 3, scope: !4)
!104 = !DILocation(line: 4, scope: !4)
!105 = !DILocation(line: 5, scope: !4)
!106 = !DILocation(line: 6, scope: !4)
!107 = !DILocation(line: 7, scope: !4)
!108 = !DILocation(line: 8, scope: !4)
!109 = !DILocation(line: 9, scope: !4)
!110 = !DILocation(line: 10, scope: !4)
!111 = !DILocation(line: 11, scope: !4)
!112 = !DILocation(line: 12, scope: !4)
!113 = !DILocation(line: 13, scope: !4)
!114 = !DILocation(line: 14, scope: !4)
!115 = !DILocation(line: 15, scope: !4)
