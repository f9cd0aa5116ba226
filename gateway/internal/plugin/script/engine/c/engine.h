// The engine is QuickJS behind the plugin ABI. Only what must be fast, or cannot be written in TypeScript, is here.
// ../../runtime/engine.ts describes the functions that the runtime is given.
#include <stdint.h>
#include <string.h>

#include "cutils.h"
#include "quickjs.h"

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(name) __attribute__((import_module("sluice"), import_name(name)))
#define NATIVE(name) static JSValue name(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv)

// The reply to the call in progress.
extern DynBuf reply;
// Counts the host's calls. A row points into the request, so it must not outlive its call.
extern uint32_t call_number;

// The number of the change whose rows may be assigned to, or -1. Edits must come in the order of their changes.
extern int32_t open_number;
// The object through which C and the runtime call each other.
extern JSValue engine;

extern const JSMallocFunctions allocator;
void *resize_reply(void *unused, void *block, size_t size);

void add_host_functions(JSContext *ctx);
void add_row_functions(JSContext *ctx);
void add_change_functions(JSContext *ctx);
void add_json_functions(JSContext *ctx);
// Returns the class's prototype, which the class owns.
JSValue add_class(JSContext *ctx, JSClassID *id, const JSClassDef *definition);

struct Layout;
JSValue new_row(JSContext *ctx, struct Layout *layout, int image);
// Points a row at *rows, and moves that past it.
void load_row(JSContext *ctx, JSValueConst object, const uint8_t **rows, int32_t change);
// Reads the request to process, for `changes` and `run`. It returns the commit time.
int64_t begin_batch(const uint8_t *request);

// Tells whether an object has only so many references, and nothing else by which a script could know it again.
BOOL is_untouched(JSValueConst object, int references);
// Tells whether an array has exactly these one or two items.
BOOL is_list_of(JSContext *ctx, JSValueConst array, JSValueConst *items, uint32_t count);
// Does what JS_NewStringLen does, but is faster for ASCII.
JSValue new_text(JSContext *ctx, const uint8_t *bytes, uint32_t length);

// Calls a function of the script, runs the promises that it leaves, and throws if one was rejected.
JSValue call_script(JSContext *ctx, JSValueConst function, int argc, JSValueConst *argv);
// The runtime passes only a Uint8Array, so this cannot throw.
const uint8_t *bytes_of(JSContext *ctx, JSValueConst array, size_t *length);

// Calls the function that the runtime has set on an object.
JSValue invoke(JSContext *ctx, JSValueConst object, const char *name, int argc, JSValueConst *argv);

static inline int32_t int_of(JSContext *ctx, JSValueConst value) {
  int32_t n = JS_VALUE_GET_INT(value);
  if (JS_VALUE_GET_TAG(value) != JS_TAG_INT) JS_ToInt32(ctx, &n, value);
  return n;
}
