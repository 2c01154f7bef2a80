#include <stdio.h>
#include <stdlib.h>

#include "abi.h"

void receive(double *allocated, double *aligned, int64_t offset, int64_t size, int64_t stride) {
  (void)allocated;
  printf("received %d elements: %g %g\n", (int)size, aligned[offset], aligned[offset + stride]);
}

int main(void) {
  double m[20];
  for (int i = 0; i < 20; i++) m[i] = i;
  pyopt_memref_2d_double view = {NULL, m, 16, {2, 2}, {-10, 2}};

  double weight = weigh(NULL, m, 16, 2, 2, -10, 2, 100);
  printf("weighed 16 18 6 8: %.0f\n", weight);
  origin_results found = origin(NULL, m, 16, 2, 2, -10, 2);
  printf("offset %d, base holds %g\n", (int)found.result0, found.result1);
  pyopt_memref_2d_double new;
  _mlir_ciface_copy(&new, &view);
  double *x = new.aligned + new.offset;
  printf("copy of %d rows: %g %g %g %g\n", (int)new.sizes[0], x[0], x[1], x[2], x[3]);
  int misaligned = (uintptr_t)x % 128;
  free(new.allocated);
  send_column(NULL, m, 16, 2, 2, -10, 2);
  swap_results swapped;
  _mlir_ciface_swap(&swapped, 1.5f, 2.5f, -3);
  printf("swapped %g %g %d\n", swapped.result0, swapped.result1, swapped.result2);
  return misaligned || _mlir_ciface_weigh(&view, 100) != weight;
}
