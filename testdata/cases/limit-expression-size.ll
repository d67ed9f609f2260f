; Exercises: a chain of 43 dead operations on one live value (42 still works).
; Right answer: hash = 3446769083682728152.

@sink = global i64 0
@cell = global i64 3

define void @stop() noinline uwtable {
  store volatile i32 0, ptr @sink
  ret void
}

define void @f() noinline uwtable !dbg !4 {
  %v0 = load volatile i64, ptr @cell, !dbg !102
  %v1 = mul i64 %v0, 3, !dbg !103
  %v2 = xor i64 %v1, 5, !dbg !104
  %v3 = mul i64 %v2, 7, !dbg !105
  %v4 = xor i64 %v3, 9, !dbg !106
  %v5 = mul i64 %v4, 11, !dbg !107
  %v6 = xor i64 %v5, 13, !dbg !108
  %v7 = mul i64 %v6, 15, !dbg !109
  %v8 = xor i64 %v7, 17, !dbg !110
  %v9 = mul i64 %v8, 19, !dbg !111
  %v10 = xor i64 %v9, 21, !dbg !112
  %v11 = mul i64 %v10, 23, !dbg !113
  %v12 = xor i64 %v11, 25, !dbg !114
  %v13 = mul i64 %v12, 27, !dbg !115
  %v14 = xor i64 %v13, 29, !dbg !116
  %v15 = mul i64 %v14, 31, !dbg !117
  %v16 = xor i64 %v15, 33, !dbg !118
  %v17 = mul i64 %v16, 35, !dbg !119
  %v18 = xor i64 %v17, 37, !dbg !120
  %v19 = mul i64 %v18, 39, !dbg !121
  %v20 = xor i64 %v19, 41, !dbg !122
  %v21 = mul i64 %v20, 43, !dbg !123
  %v22 = xor i64 %v21, 45, !dbg !124
  %v23 = mul i64 %v22, 47, !dbg !125
  %v24 = xor i64 %v23, 49, !dbg !126
  %v25 = mul i64 %v24, 51, !dbg !127
  %v26 = xor i64 %v25, 53, !dbg !128
  %v27 = mul i64 %v26, 55, !dbg !129
  %v28 = xor i64 %v27, 57, !dbg !130
  %v29 = mul i64 %v28, 59, !dbg !131
  %v30 = xor i64 %v29, 61, !dbg !132
  %v31 = mul i64 %v30, 63, !dbg !133
  %v32 = xor i64 %v31, 65, !dbg !134
  %v33 = mul i64 %v32, 67, !dbg !135
  %v34 = xor i64 %v33, 69, !dbg !136
  %v35 = mul i64 %v34, 71, !dbg !137
  %v36 = xor i64 %v35, 73, !dbg !138
  %v37 = mul i64 %v36, 75, !dbg !139
  %v38 = xor i64 %v37, 77, !dbg !140
  %v39 = mul i64 %v38, 79, !dbg !141
  %v40 = xor i64 %v39, 81, !dbg !142
  %v41 = mul i64 %v40, 83, !dbg !143
  %v42 = xor i64 %v41, 85, !dbg !144
  %v43 = mul i64 %v42, 87, !dbg !145
    #dbg_value(i64 %v43, !20, !DIExpression(), !145)
  call void @stop(), !dbg !146
  store volatile i64 %v0, ptr @sink, !dbg !147
  ret void, !dbg !148
}

define i32 @main() uwtable {
  call void @f()
  ret i32 0
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "limit-expression-size.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !5, scopeLine: 1, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !6)
!5 = !DISubroutineType(types: !{null})
!6 = !{!20}
!10 = !DIBasicType(name: "unsigned long long", size: 64, encoding: DW_ATE_unsigned)
!20 = !DILocalVariable(name: "hash", scope: !4, file: !1, line: 1, type: !10)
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
!116 = !DILocation(line: 16, scope: !4)
!117 = !DILocation(line: 17, scope: !4)
!118 = !DILocation(line: 18, scope: !4)
!119 = !DILocation(line: 19, scope: !4)
!120 = !DILocation(line: 20, scope: !4)
!121 = !DILocation(line: 21, scope: !4)
!122 = !DILocation(line: 22, scope: !4)
!123 = !DILocation(line: 23, scope: !4)
!124 = !DILocation(line: 24, scope: !4)
!125 = !DILocation(line: 25, scope: !4)
!126 = !DILocation(line: 26, scope: !4)
!127 = !DILocation(line: 27, scope: !4)
!128 = !DILocation(line: 28, scope: !4)
!129 = !DILocation(line: 29, scope: !4)
!130 = !DILocation(line: 30, scope: !4)
!131 = !DILocation(line: 31, scope: !4)
!132 = !DILocation(line: 32, scope: !4)
!133 = !DILocation(line: 33, scope: !4)
!134 = !DILocation(line: 34, scope: !4)
!135 = !DILocation(line: 35, scope: !4)
!136 = !DILocation(line: 36, scope: !4)
!137 = !DILocation(line: 37, scope: !4)
!138 = !DILocation(line: 38, scope: !4)
!139 = !DILocation(line: 39, scope: !4)
!140 = !DILocation(line: 40, scope: !4)
!141 = !DILocation(line: 41, scope: !4)
!142 = !DILocation(line: 42, scope: !4)
!143 = !DILocation(line: 43, scope: !4)
!144 = !DILocation(line: 44, scope: !4)
!145 = !DILocation(line: 45, scope: !4)
!146 = !DILocation(line: 46, scope: !4)
!147 = !DILocation(line: 47, scope: !4)
!148 = !DILocation(line: 48, scope: !4)
