// The engine is QuickJS behind the plugin ABI. Only what must be fast, or cannot be written in TypeScript, is here.
// ../../runtime/engine.ts describes the functions that the runtime is given.
#include <stdint.h>
#include <string.h>

#include "cutils.h"
#include "quickjs.h"

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(name) __attribute__((import_module("sluice"), import_name(name)))
#define NATIVE(name) static JSValue name(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv)

enum { PRESENT, NULL_VALUE, ABSENT };

// The reply to the call in progress.
extern DynBuf reply;
// Counts the host's calls. A row points into the request, so it must not outlive its call.
extern uint32_t call_number;

extern const JSMallocFunctions allocator;

void add_host_functions(JSContext *ctx, JSValueConst engine);
void add_row_functions(JSContext *ctx, JSValueConst engine);

// Calls the function that the runtime has set on an object.
JSValue invoke(JSContext *ctx, JSValueConst object, const char *name, int argc, JSValueConst *argv);

static inline int32_t int_of(JSContext *ctx, JSValueConst value) {
  int32_t n = JS_VALUE_GET_INT(value);
  if (JS_VALUE_GET_TAG(value) != JS_TAG_INT) JS_ToInt32(ctx, &n, value);
  return n;
}
