// RUN: pyopt %s --enzyme-wrap="infn=f outfn=g argTys=enzyme_active,enzyme_const retTys=enzyme_active mode=ReverseModeCombined" \
// RUN:   --canonicalize --remove-unnecessary-enzyme-ops --enzyme-simplify-math --cse | filecheck %s
// RUN: pyopt %s --enzyme-wrap="infn=f outfn= argTys=enzyme_const,enzyme_dup retTys=enzyme_dup" \
// RUN:   | filecheck %s --check-prefix=REPLACED

// CHECK:      func.func @g(%{{.*}}: f64, %[[Y:.*]]: f64, %[[SEED:.*]]: f64) -> f64
// CHECK-NEXT:   %[[D:.*]] = arith.mulf %[[SEED]], %[[Y]]
// CHECK-NEXT:   return %[[D]]

// REPLACED:      func.func @f(%[[X:.*]]: f64, %[[Y:.*]]: f64, %[[DY:.*]]: f64) -> (f64, f64)
// REPLACED-NEXT:   %[[P:.*]] = arith.mulf %[[X]], %[[Y]]
// REPLACED-NEXT:   %[[T:.*]] = arith.mulf %[[DY]], %[[X]]
// REPLACED-NEXT:   return %[[P]], %[[T]]
// REPLACED-NOT:  func.func
func.func @f(%x: f64, %y: f64) -> f64 {
  %r = arith.mulf %x, %y : f64
  return %r : f64
}
