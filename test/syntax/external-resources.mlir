// Other tools' metadata comes back out, beside the blobs in use.
// RUN: pyopt %s --canonicalize | pyopt | filecheck %s
// CHECK:      dialect_resources: {
// CHECK-NEXT:   builtin: {
// CHECK-NEXT:     ones: "0x010000000101"
// CHECK-NEXT:   }
// CHECK-NEXT: },
// CHECK-NEXT: external_resources: {
// CHECK-NEXT:   mine: {
// CHECK-NEXT:     flag: true,
// CHECK-NEXT:     "two words": "a \22quoted\22 text"
// CHECK-NEXT:   }
// CHECK-NEXT: }

memref.global @g : memref<2xi8> = dense_resource<ones>

{-#
  external_resources: {mine: {flag: true, "two words": "a \"quoted\" text"}},
  dialect_resources: {builtin: {ones: "0x010000000101"}}
#-}
