// Link with --wrap for malloc, calloc, aligned_alloc and free, and with a `run` to call.
// New and freed memory hold junk, a second free aborts, and a leak fails the program.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER = 64, LIVE = 0x11fe, FREED = 0xdead };
void *__real_aligned_alloc(size_t, size_t);
void run(void);

static long live;

void *__wrap_malloc(size_t size) {
  size_t *header = __real_aligned_alloc(HEADER, (size / HEADER + 2) * HEADER);
  header[0] = LIVE;
  header[1] = size;
  __atomic_add_fetch(&live, 1, __ATOMIC_RELAXED);
  return memset((char *)header + HEADER, 0x5a, size);
}

void *__wrap_calloc(size_t count, size_t size) {
  return memset(__wrap_malloc(count * size), 0, count * size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  if (alignment > HEADER) abort();
  return __wrap_malloc(size);
}

void __wrap_free(void *memory) {
  size_t *header = (size_t *)((char *)memory - HEADER);
  if (header[0] != LIVE) {
    fputs("freed twice, or never allocated\n", stderr);
    abort();
  }
  header[0] = FREED;
  memset(memory, 0xa5, header[1]);
  __atomic_sub_fetch(&live, 1, __ATOMIC_RELAXED);
}

int main(void) {
  run();
  if (live) fprintf(stderr, "%ld buffers leaked\n", live);
  return live != 0;
}
