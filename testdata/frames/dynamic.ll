; Typed pointers, and an alloca whose size is known only at run time.
target triple = "thumbv7-linux-gnueabihf"

define void @dynamic(i32 %n) {
  %line = alloca i32, align 64
  %array = alloca i32, i32 %n
  call void @use(i32* %line, i32* %array)
  ret void
}

declare void @use(i32*, i32*)
