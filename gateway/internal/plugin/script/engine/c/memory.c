// QuickJS's allocator. It traps when memory runs out, since a script that could catch that would keep its hoard and fail later rows.
#include <malloc.h>
#include <stdlib.h>

#include "engine.h"

static size_t usable_size(const void *block) { return malloc_usable_size((void *)block); }

// QuickJS decides by the counted size when to collect cycles.
static void *counted(JSMallocState *state, void *block) {
  if (!block) __builtin_trap();
  state->malloc_size += usable_size(block);
  return block;
}

static void *allocate(JSMallocState *state, size_t size) { return counted(state, malloc(size)); }

static void release(JSMallocState *state, void *block) {
  state->malloc_size -= usable_size(block);
  free(block);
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
