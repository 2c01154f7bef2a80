// Calls @fetch while its own copy to the device is still under way.
#include <stddef.h>
#include <stdio.h>

int cuInit(unsigned), cuDeviceGet(int *, int), cuDevicePrimaryCtxRetain(void **, int);
int cuCtxSetCurrent(void *), cuMemAlloc_v2(int **, size_t), cuMemFree_v2(int *);
int cuMemcpyAsync(int *, int *, size_t, void *);
void fetch(int *, int *, long, int *, int *, long);

int main(void) {
  int device, sent = 42, received = 0, *cell;
  void *context;
  cuInit(0), cuDeviceGet(&device, 0);
  cuDevicePrimaryCtxRetain(&context, device), cuCtxSetCurrent(context);
  cuMemAlloc_v2(&cell, sizeof *cell);
  cuMemcpyAsync(cell, &sent, sizeof sent, NULL);
  fetch(&received, &received, 0, cell, cell, 0);
  printf("%d\n", received);
  return cuMemFree_v2(cell);
}
