func.func @f(%x: f32) -> (f32, f32) {
  %a = arith.addf %x, %x : f32
  %b = arith.addf %x, %x : f32
  return %a, %b : f32, f32
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(func.func(cse))",
      verify_each: true
    },
    pyopt: {
      version: "1",
      settings: "{\22action\22: \22mlir\22, \22allow_unregistered\22: false, \22fast_math\22: true}"
    }
  }
#-}
