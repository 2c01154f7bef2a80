// RUN: pyopt %s --inline='inlining-threshold=50' | filecheck %s --check-prefix=SMALL
// RUN: pyopt %s --inline='op-pipelines=func.func(cse)' | filecheck %s --check-prefix=CSE
// RUN: not pyopt %s --pass-pipeline='builtin.module(func.fnuc(cse))' 2>&1 | filecheck %s --check-prefix=TYPO

// TYPO: unknown op 'func.fnuc'; did you mean 'func.func'?

func.func private @same(%x: i32) -> i32 {
  return %x : i32
}

func.func private @square(%x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %0 = arith.muli %x, %one : i32
  %1 = arith.muli %0, %0 : i32
  return %1 : i32
}

// SMALL-LABEL: @caller
// SMALL-NEXT: call @square(%arg0)
// CSE-LABEL: @caller
// CSE-NEXT: arith.constant 1
// CSE-NEXT: arith.muli %arg0, %c1_i32
func.func @caller(%x: i32) -> i32 {
  %0 = call @same(%x) : (i32) -> i32
  %1 = call @square(%0) : (i32) -> i32
  return %1 : i32
}
