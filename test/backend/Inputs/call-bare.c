#include <stdio.h>
#include <stdlib.h>

#include "abi.h"

void receive(double *data, int64_t size, int64_t stride) {
  printf("received %d elements: %g %g\n", (int)size, data[0], data[stride]);
}

int main(void) {
  double m[20];
  for (int i = 0; i < 20; i++) m[i] = i;

  printf("weighed 16 18 6 8: %.0f\n", weigh(m + 16, 2, -10, 2, 100));
  origin_results found = origin(m + 16, 2, -10, 2);
  printf("offset %d, base holds %g\n", (int)found.result0, found.result1);
  pyopt_bare_double_size0 new = copy(m + 16, 2, -10, 2);
  double *x = new.data;
  printf("copy of %d rows: %g %g %g %g\n", (int)new.size0, x[0], x[1], x[2], x[3]);
  int misaligned = (uintptr_t)x % 128;
  free(new.data);
  send_column(m + 16, 2, -10, 2);
  swap_results swapped = swap(1.5f, 2.5f, -3);
  printf("swapped %g %g %d\n", swapped.result0, swapped.result1, swapped.result2);
  return misaligned;
}
