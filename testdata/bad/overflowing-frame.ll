target triple = "armv7a-unknown-linux-gnueabihf"

define void @f() {
  %vast = alloca [4611686018427387904 x i64]
  store i64 0, ptr %vast
  ret void
}
