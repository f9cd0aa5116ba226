// QuickJS's allocator. It traps when memory runs out, since a script that could catch that would keep its hoard and fail later rows.
#include <malloc.h>
#include <stdlib.h>

#include "engine.h"

// Each change makes and frees a few small blocks. Keeping some for reuse is much faster than malloc.
enum { STEP = 16, SIZES = 16, KEPT = 64 };

static struct {
  uint32_t count;
  void *blocks[KEPT];
} spare[SIZES];

static size_t usable_size(const void *block) { return malloc_usable_size((void *)block); }

// QuickJS decides by the counted size when to collect cycles.
static void *counted(JSMallocState *state, void *block) {
  if (!block) __builtin_trap();
  state->malloc_size += usable_size(block);
  return block;
}

static void *allocate(JSMallocState *state, size_t size) {
  if (size > (SIZES - 1) * STEP) return counted(state, malloc(size));
  size_t steps = (size + STEP - 1) / STEP;
  return spare[steps].count ? spare[steps].blocks[--spare[steps].count] : counted(state, malloc(steps * STEP));
}

static void release(JSMallocState *state, void *block) {
  size_t size = usable_size(block), steps = size / STEP;
  if (block && steps < SIZES && spare[steps].count < KEPT) {
    spare[steps].blocks[spare[steps].count++] = block;
  } else {
    state->malloc_size -= size;
    free(block);
  }
}

static void *resize(JSMallocState *state, void *block, size_t size) {
  if (size == 0) {
    release(state, block);
    return NULL;
  }
  state->malloc_size -= usable_size(block);
  return counted(state, realloc(block, size));
}

const JSMallocFunctions allocator = {allocate, release, resize, usable_size};

void *resize_reply(void *unused, void *block, size_t size) {
  if (!(block = realloc(block, size))) __builtin_trap();
  return block;
}
