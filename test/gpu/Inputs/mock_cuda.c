// A stand-in for libcuda that checks how it is called. It prints each launch, or if the PTX names
// a library of its kernels, runs it through device_threads.c.
//
// Streams are as lazy as the API allows: work runs only when something waits for it, so a missing
// dependency shows as wrong data. Device memory faults when the host touches it.
// MOCK_CUDA_FAIL=NAME:CODE makes one function fail, and MOCK_CUDA_QUIET keeps it from printing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if __has_include(<cuda.h>)
#include <cuda.h> // checks each definition below, and gives it the symbol of today's ABI
#else
#define cuMemAlloc cuMemAlloc_v2
#define cuMemGetInfo cuMemGetInfo_v2
#define cuMemFree cuMemFree_v2
#define cuMemHostRegister cuMemHostRegister_v2
#define cuEventDestroy cuEventDestroy_v2
typedef int CUresult, CUdevice, CUmemPool_attribute, CUfunction_attribute, CUlimit;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream, *CUevent, *CUmemoryPool;
typedef struct {
  int allocType, handleTypes;
  struct { int type, id; } location;
  char rest[72];
} CUmemPoolProps;
enum {
  CU_MEM_ALLOCATION_TYPE_PINNED = 1, CU_MEM_LOCATION_TYPE_DEVICE = 1,
  CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4, CU_MEM_ATTACH_GLOBAL = 1,
  CU_MEMHOSTREGISTER_DEVICEMAP = 2, CU_STREAM_DEFAULT = 0, CU_EVENT_DISABLE_TIMING = 2,
  CU_LIMIT_MALLOC_HEAP_SIZE = 2, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
};
#endif

#define REQUIRE(condition) \
  if (!(condition)) fprintf(stderr, "mock: %s: not %s\n", __func__, #condition), abort()
#define MAY_FAIL() \
  if (injected(__func__)) return injected(__func__)
#define ENTER() \
  MAY_FAIL();   \
  REQUIRE(current == context)

enum { MOST = 1 << 16 };
typedef struct Stream Stream;
typedef struct { Stream *stream; int count; } Event;
typedef struct { char *entry; void (*code)(void **); int threads_meet, most_shared; } Function;
typedef struct { Function *function; unsigned sizes[7]; void *parameters[512]; uint64_t values[1024]; } Launch;
typedef struct { enum { COPY, WAIT, FREE, RUN } kind; char *to, *from; size_t size; Event event; } Work;
struct Stream { Work *work; int count, done, follows_default; };
extern size_t heap_size;
void run_grid(void (*)(void **), const unsigned *, void **, int);
typedef struct { char *start; size_t size; int is_managed, is_live; } Buffer;

static char contexts[2];
static const CUcontext context = (CUcontext)contexts;
static const CUmemoryPool pool = (CUmemoryPool)(contexts + 1);
static __thread CUcontext current;
static int is_initialized, buffer_count, live_buffers, live_events;
int copy_count;
static Buffer buffers[MOST];
static Stream default_stream;
static char *registered;
static size_t registered_size;

static int injected(const char *name) {
  const char *wanted = getenv("MOCK_CUDA_FAIL");
  size_t length = strlen(name);
  int matches = wanted && !strncmp(wanted, name, length) && wanted[length] == ':';
  return matches ? atoi(wanted + length + 1) : 0;
}

static Buffer *buffer_at(const char *address) {
  for (Buffer *b = buffers; b < buffers + buffer_count; b++)
    if (b->start <= address && address < b->start + b->size) return b;
  return NULL;
}

static void expose(char *address, size_t size, int protection) {
  Buffer *b = buffer_at(address);
  if (!b) return;
  REQUIRE(b->is_live && address + size <= b->start + b->size);
  if (!b->is_managed) mprotect(b->start, b->size, protection);
}

static void release(char *address) {
  Buffer *b = buffer_at(address);
  REQUIRE(b && b->is_live && b->start == address);
  b->is_live = 0, live_buffers--;
}

static Stream *stream_of(CUstream handle) { return handle ? (Stream *)handle : &default_stream; }

static void run(Launch *launch) {
  for (int protection = PROT_READ | PROT_WRITE;; protection = PROT_NONE) {
    for (Buffer *b = buffers; b < buffers + buffer_count; b++)
      if (b->is_live) expose(b->start, 0, protection);
    if (protection == PROT_NONE) break;
    Function *f = launch->function;
    run_grid(f->code, launch->sizes, launch->parameters, f->threads_meet);
  }
  free(launch);
}

static void drain(Stream *s, int count) {
  while (s->done < count) {
    Work *w = &s->work[s->done++];
    if (w->kind == WAIT) drain(w->event.stream, w->event.count);
    if (w->kind == FREE) release(w->to);
    if (w->kind == RUN) run((Launch *)w->to);
    if (w->kind != COPY) continue;
    expose(w->to, w->size, PROT_READ | PROT_WRITE), expose(w->from, w->size, PROT_READ | PROT_WRITE);
    memcpy(w->to, w->from, w->size);
    expose(w->to, w->size, PROT_NONE), expose(w->from, w->size, PROT_NONE);
  }
}

static CUresult enqueue(CUstream handle, Work work) {
  Stream *s = stream_of(handle);
  s->work = realloc(s->work, (s->count + 2) * sizeof work);
  if (s->follows_default)
    s->work[s->count++] = (Work){WAIT, .event = {&default_stream, default_stream.count}};
  s->work[s->count++] = work;
  return 0;
}

static CUresult allocate(CUdeviceptr *result, size_t size, int is_managed) {
  REQUIRE(size > 0 && buffer_count < MOST);
  int protection = is_managed ? PROT_READ | PROT_WRITE : PROT_NONE;
  char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  buffers[buffer_count++] = (Buffer){start, size, is_managed, 1};
  expose(start, size, PROT_READ | PROT_WRITE), memset(start, 0xFF, size), expose(start, size, protection);
  live_buffers++, *result = (CUdeviceptr)start;
  return 0;
}

__attribute__((destructor)) static void check_leaks(void) {
  REQUIRE(live_buffers == 0 && live_events == 0 && !registered);
}

CUresult cuGetErrorString(CUresult status, const char **text) {
  *text = status == 2 ? "out of memory" : NULL;
  return *text ? 0 : 1;
}

CUresult cuInit(unsigned flags) {
  MAY_FAIL();
  REQUIRE(flags == 0);
  is_initialized = 1;
  return 0;
}

CUresult cuCtxGetCurrent(CUcontext *result) { return is_initialized ? (*result = current, 0) : 3; }

CUresult cuDeviceGet(CUdevice *result, int ordinal) {
  MAY_FAIL();
  REQUIRE(is_initialized && ordinal == 0);
  *result = 0;
  return 0;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  snprintf(name, size, "a mock");
  return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *result, CUdevice device) {
  MAY_FAIL();
  REQUIRE(device == 0);
  *result = context;
  return 0;
}

CUresult cuCtxSetCurrent(CUcontext given) {
  MAY_FAIL();
  current = given;
  return 0;
}

CUresult cuCtxGetDevice(CUdevice *result) {
  ENTER();
  *result = 0;
  return 0;
}

CUresult cuCtxGetLimit(size_t *result, CUlimit limit) {
  ENTER();
  REQUIRE(limit == CU_LIMIT_MALLOC_HEAP_SIZE);
  *result = heap_size;
  return 0;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  ENTER();
  REQUIRE(limit == CU_LIMIT_MALLOC_HEAP_SIZE);
  heap_size = value;
  return 0;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  ENTER();
  *available = *total = (size_t)80 << 30;
  return 0;
}

CUresult cuStreamCreate(CUstream *result, unsigned flags) {
  ENTER();
  *result = calloc(1, sizeof(Stream));
  stream_of(*result)->follows_default = flags == CU_STREAM_DEFAULT;
  return 0;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER();
  drain(stream_of(stream), stream_of(stream)->count);
  return 0;
}

CUresult cuEventCreate(CUevent *result, unsigned flags) {
  ENTER();
  REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
  live_events++, *result = calloc(1, sizeof(Event));
  return 0;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER();
  *(Event *)event = (Event){stream_of(stream), stream_of(stream)->count};
  return 0;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER();
  REQUIRE(flags == 0 && ((Event *)event)->stream);
  return enqueue(stream, (Work){WAIT, .event = *(Event *)event});
}

CUresult cuEventDestroy(CUevent event) {
  ENTER();
  live_events--, free(event);
  return 0;
}

CUresult cuMemPoolCreate(CUmemoryPool *result, const CUmemPoolProps *properties) {
  ENTER();
  CUmemPoolProps expected = {0};
  expected.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  expected.location.type = CU_MEM_LOCATION_TYPE_DEVICE, expected.location.id = 0;
  REQUIRE(sizeof expected == 88 && !memcmp(properties, &expected, sizeof expected));
  *result = pool;
  return 0;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool given, CUmemPool_attribute attribute, void *value) {
  ENTER();
  REQUIRE(given == pool && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  REQUIRE(*(uint64_t *)value == UINT64_MAX);
  return 0;
}

CUresult cuMemAlloc(CUdeviceptr *result, size_t size) {
  ENTER();
  return allocate(result, size, 0);
}

CUresult cuMemAllocManaged(CUdeviceptr *result, size_t size, unsigned flags) {
  ENTER();
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL);
  return allocate(result, size, 1);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *result, size_t size, CUmemoryPool from, CUstream s) {
  ENTER();
  REQUIRE(from == pool && s);
  return allocate(result, size, 0);
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER();
  release((char *)address);
  return 0;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  ENTER();
  REQUIRE(!buffer_at((char *)address)->is_managed);
  return enqueue(stream, (Work){FREE, .to = (char *)address});
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  ENTER();
  REQUIRE(size > 0);
  copy_count++;
  return enqueue(stream, (Work){COPY, (char *)to, (char *)from, .size = size});
}

CUresult cuMemHostRegister(void *start, size_t size, unsigned flags) {
  ENTER();
  REQUIRE(flags == CU_MEMHOSTREGISTER_DEVICEMAP && !registered);
  registered = start, registered_size = size;
  if (!getenv("MOCK_CUDA_QUIET")) printf("register %zu\n", size);
  return 0;
}

CUresult cuMemHostUnregister(void *start) {
  ENTER();
  REQUIRE(start == registered);
  registered = NULL;
  return 0;
}

CUresult cuModuleLoadData(CUmodule *result, const void *image) {
  ENTER();
  REQUIRE(strstr(image, ".target sm_"));
  if (!getenv("MOCK_CUDA_QUIET")) printf("load\n");
  *result = (CUmodule)strdup(image);
  return 0;
}

CUresult cuModuleGetFunction(CUfunction *result, CUmodule module, const char *name) {
  ENTER();
  char text[4096];
  Function *f = calloc(1, sizeof *f);
  snprintf(text, sizeof text, ".entry %s(", name);
  REQUIRE((f->entry = strstr((char *)module, text)));
  if (sscanf((char *)module, "// runs %4000[^\n]", text) == 1) {
    void *library = dlopen(text, RTLD_NOW);
    if (!library) fputs(dlerror(), stderr), abort();
    snprintf(text, sizeof text, "%s.run", name), f->code = dlsym(library, text);
    snprintf(text, sizeof text, "%s.meets", name), f->threads_meet = *(int *)dlsym(library, text);
  }
  *result = (CUfunction)f;
  return 0;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER();
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= 227 << 10);
  ((Function *)function)->most_shared = value;
  return 0;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **parameters, void **extra) {
  ENTER();
  REQUIRE(gx && gy && gz && bx && by && bz && bx * by * bz <= 1024 && !extra);
  REQUIRE(gy < 1 << 16 && gz < 1 << 16 && bz <= 64);
  REQUIRE(shared <= 48 << 10 || shared <= ((Function *)function)->most_shared);
  Launch *launch = malloc(sizeof *launch);
  *launch = (Launch){(Function *)function, {gx, gy, gz, bx, by, bz, shared}};
  int runs = launch->function->code != NULL, count = 0, words = 0;
  if (!runs)
    printf("launch (%u %u %u) (%u %u %u) shared %u %s:", gx, gy, gz, bx, by, bz, shared,
           stream ? "async" : "blocking");
  const char *at = launch->function->entry, *end = strchr(at, ')');
  for (; (at = strstr(at + 1, ".param .")) && at < end; count++) {
    char kind, next[16];
    int bits;
    if (sscanf(at, ".param .align %*d .b8 %*[^[][%d]", &bits) == 1) bits *= 8, *next = 0;
    else REQUIRE(sscanf(at, ".param .%c%d %15s", &kind, &bits, next) == 3);
    uint64_t *value = launch->parameters[count] = launch->values + words;
    memcpy(value, parameters[count], bits / 8), words += (bits + 63) / 64;
    char *address = (char *)*value;
    Buffer *b = buffer_at(address);
    int is_pointer = !strcmp(next, ".ptr");
    // The pointer to free may lie up to a cache line before the elements.
    REQUIRE(!runs || !is_pointer || b || (size_t)(address + 64 - registered) < registered_size + 64);
    if (runs) continue;
    if (!is_pointer) printf(" %#llx", (unsigned long long)*value);
    else if (b) printf(" device+%td", address - b->start);
    else printf(" host");
  }
  if (runs) return enqueue(stream, (Work){RUN, .to = (char *)launch});
  printf("\n"), free(launch);
  return 0;
}
