// RUN: pyopt %s --mlir-elide-elementsattrs-if-larger=2 | filecheck %s --check-prefix=ELIDED
// RUN: pyopt %s --mlir-print-elementsattrs-with-hex-if-larger=2 | filecheck %s --check-prefix=HEX
// RUN: pyopt %s --mlir-print-unique-ssa-ids | filecheck %s --check-prefix=UNIQUE
// RUN: pyopt %s --mlir-print-skip-regions | filecheck %s --check-prefix=SKIPPED
// RUN: pyopt %s --cse --pass='func.func(canonicalize)' --dump-pass-pipeline 2>&1 | filecheck %s --check-prefix=PIPELINE

// ELIDED: dense<[1, 2]> : vector<2xi8>
// ELIDED: dense_resource<__elided__> : vector<3xi8>
// ELIDED: dense<7> : vector<3xi8>
// HEX: dense<[1, 2]> : vector<2xi8>
// HEX: dense<"0x010203"> : vector<3xi8>
// HEX: dense<7> : vector<3xi8>
// UNIQUE: @first(%arg1: i1)
// UNIQUE: @second(%arg0: i1)
// SKIPPED: module {...}
// PIPELINE: builtin.module(cse,func.func(canonicalize))
func.func @first(%x: i1) {
  %short = arith.constant dense<[1, 2]> : vector<2xi8>
  %long = arith.constant dense<[1, 2, 3]> : vector<3xi8>
  %splat = arith.constant dense<7> : vector<3xi8>
  return
}

func.func @second(%x: i1) {
  return
}
