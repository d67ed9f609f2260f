; A function for each pass. `debugify` supplies the variables.
target datalayout = "e-p:32:32-i64:64-n32"

define void @dce(i32 %a, i32 %b) {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %then, label %join
then:
  br label %join
join:
  %least = phi i32 [ %a, %then ], [ %b, %entry ]
  ret void
}

define i32 @instcombine(i32 %x, i1 %rare) {
entry:
  %low = trunc i32 %x to i8
  %next = add i8 %low, 1
  %wide = zext i8 %next to i32
  %cube = mul i32 %x, 3
  br i1 %rare, label %then, label %else
then:
  ret i32 %cube
else:
  ret i32 %wide
}

define i64 @bdce(i32 %a) {
  %wide = sext i32 %a to i64
  %next = add nsw i64 %wide, 1
  %low = and i64 %next, 255
  ret i64 %low
}

define i32 @memory(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  %forwarded = load i32, ptr %p
  store volatile i32 3, ptr %q
  %kept = load i32, ptr %p
  %sum = add i32 %forwarded, %kept
  ret i32 %sum
}

define i32 @loop(i32 %a, i32 %b) {
entry:
  br label %body
body:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %part = add i32 %i, %a
  %next = add i32 %part, %b
  %square = mul i32 %i, %i
  %more = icmp ult i32 %next, 100
  br i1 %more, label %body, label %exit
exit:
  ret i32 %square
}
