// What device code finds on the CPU: positions, barriers, shuffles, memory and printf. A thread of a
// block is a thread of this process, and blocks run in turn.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARP = 32, MOST_THREADS = 1024 };
typedef struct { pthread_mutex_t lock; pthread_cond_t opened; unsigned waiting, left, round; } Gate;

static unsigned grid[3], block[3], threads, shared_size;
static __thread char *stack_start;
size_t heap_size = 8 << 20;
_Alignas(128) char dynamic_shared_memory[227 << 10];
static __thread unsigned block_number, thread_number;
static void (*kernel)(void **);
static void **arguments;
static Gate barrier, block_end, shuffles[MOST_THREADS / WARP][WARP + 1];
static int32_t offered[MOST_THREADS];

// Waits for `count` threads, less those that have left for good.
static void pass(Gate *gate, unsigned count, int leaves) {
  pthread_mutex_lock(&gate->lock);
  unsigned round = gate->round;
  ++*(leaves ? &gate->left : &gate->waiting);
  if (gate->waiting + gate->left == count) {
    gate->left = gate->waiting ? gate->left : 0;
    gate->waiting = 0, gate->round++;
    pthread_cond_broadcast(&gate->opened);
  }
  while (!leaves && round == gate->round) pthread_cond_wait(&gate->opened, &gate->lock);
  pthread_mutex_unlock(&gate->lock);
}

#define POSITION(name, x, y, z)              \
  unsigned device_##name##_x(void) { return x; } \
  unsigned device_##name##_y(void) { return y; } \
  unsigned device_##name##_z(void) { return z; }
#define DIGITS(name, n, sizes) POSITION(name, n % sizes[0], n / sizes[0] % sizes[1], n / sizes[0] / sizes[1])
DIGITS(tid, thread_number, block)
DIGITS(ctaid, block_number, grid)
POSITION(ntid, block[0], block[1], block[2])
POSITION(nctaid, grid[0], grid[1], grid[2])

unsigned device_shared_size(void) { return shared_size; }
_Bool device_is_local(char *p) { return (char *)__builtin_frame_address(0) < p && p < stack_start; }

// A thread gets its share of the heap, as if the largest grid of resident threads ran with it.
void *device_malloc(size_t size) { return size <= heap_size >> 18 ? malloc(size) : NULL; }
void device_free(void *start) { free(start); }

void device_barrier(int32_t which) { pass(&barrier, threads, 0); }

// The threads that are still running must all come to the same instruction.
void device_aligned_barrier(int32_t place) {
  static unsigned last_round = -1, last_place;
  pthread_mutex_lock(&barrier.lock);
  if (last_round == barrier.round && last_place != place) fputs("barriers diverge\n", stderr), abort();
  last_round = barrier.round, last_place = place;
  pthread_mutex_unlock(&barrier.lock);
  pass(&barrier, threads, 0);
}

int32_t device_shuffle(uint32_t members, int32_t value, int32_t source, int32_t clamp) {
  unsigned count = __builtin_popcount(members), lane = thread_number % WARP;
  if (!(members >> lane & members >> source & 1)) fputs("a lane outside the mask\n", stderr), abort();
  Gate *gate = &shuffles[thread_number / WARP][count];
  offered[thread_number] = value;
  pass(gate, count, 0);
  value = offered[thread_number - lane + source];
  pass(gate, count, 0);
  return value;
}

// The arguments lie in a struct.
int device_vprintf(const char *format, char *packed) {
  size_t at = 0;
  flockfile(stdout);
  while (*format) {
    size_t length = *format == '%' ? strcspn(format + 1, "%cdiouxXeEfgGsp") + 2 : 1;
    char *piece = strndup(format, length), kind = piece[length - 1];
    size_t size = strchr(piece, 'l') || strchr("eEfgGsp", kind) ? 8 : 4;
    if (length == 1 || kind == '%') putchar(kind);
    else {
      char *argument = packed + (at = (at + size - 1) / size * size);
      if (strchr("eEfgG", kind)) printf(piece, *(double *)argument);
      else if (size == 8) printf(piece, *(int64_t *)argument);
      else printf(piece, *(int32_t *)argument);
      at += size;
    }
    free(piece), format += length;
  }
  funlockfile(stdout);
  return 0;
}

static void *run_thread(void *number) {
  thread_number = (uintptr_t)number, stack_start = __builtin_frame_address(0);
  for (block_number = 0; block_number < grid[0] * grid[1] * grid[2]; block_number++) {
    kernel(arguments);
    pass(&barrier, threads, 1);
    pass(&block_end, threads, 0);
  }
  return NULL;
}

void run_grid(void (*code)(void **), const unsigned *sizes, void **parameters, int threads_meet) {
  memcpy(grid, sizes, sizeof grid), memcpy(block, sizes + 3, sizeof block);
  kernel = code, arguments = parameters, threads = block[0] * block[1] * block[2];
  stack_start = __builtin_frame_address(0), shared_size = sizes[6];
  memset(dynamic_shared_memory, 0xFF, shared_size);
  if (!threads_meet) { // backwards, which shows code that counts on an order
    for (block_number = grid[0] * grid[1] * grid[2]; block_number--;)
      for (thread_number = threads; thread_number--;) kernel(arguments);
    return;
  }
  pthread_t started[MOST_THREADS];
  for (uintptr_t n = 0; n < threads; n++)
    if (pthread_create(started + n, NULL, run_thread, (void *)n)) abort();
  for (unsigned n = 0; n < threads; n++) pthread_join(started[n], NULL);
}
