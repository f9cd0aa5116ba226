// The module's exports. Each hands its request to the runtime.
#include <stdlib.h>
#include <sys/time.h>

#include "engine.h"

// The linker gives the stack 1 MiB. What is left lets QuickJS throw its error.
#define STACK_SIZE (960 << 10)
// This much is set aside, so that the place can still be told when memory has run out.
#define RESERVE_SIZE (256 << 10)

DynBuf reply;
uint32_t call_number;
JSValue engine;

static JSContext *ctx;
static uint8_t *request;
static void *reserve;
static int64_t commit_micros;
// How many promises were rejected and have no handler, and why the first of them was.
static int unhandled;
static JSValue rejection = JS_UNDEFINED;

// This stands in for gettimeofday, so that a replay sees the same clock.
int commit_time(struct timeval *now, void *zone) {
  *now = (struct timeval){commit_micros / 1000000, commit_micros % 1000000};
  return 0;
}

JSValue invoke(JSContext *ctx, JSValueConst object, const char *name, int argc, JSValueConst *argv) {
  JSValue function = JS_GetPropertyStr(ctx, object, name);
  JSValue result = JS_Call(ctx, function, object, argc, argv);
  JS_FreeValue(ctx, function);
  return result;
}

static void track_rejection(JSContext *ctx, JSValueConst promise, JSValueConst reason, JS_BOOL handled, void *opaque) {
  if (handled) {
    unhandled -= unhandled > 0;
  } else if (unhandled++ == 0) {
    JS_FreeValue(ctx, rejection);
    rejection = JS_DupValue(ctx, reason);
  }
}

static JSValue await(JSContext *ctx, JSValue promise) {
  int state = JS_PromiseState(ctx, promise);
  if (state < 0) return promise;
  JSValue value = JS_PromiseResult(ctx, promise);
  JS_FreeValue(ctx, promise);
  if (state == JS_PROMISE_PENDING) return JS_ThrowTypeError(ctx, "the function awaits something that never happens");
  return state == JS_PROMISE_REJECTED ? JS_Throw(ctx, value) : value;
}

// Nothing can be waited for, so an async function must be finished once the queue of jobs is empty.
JSValue call_script(JSContext *ctx, JSValueConst function, int argc, JSValueConst *argv) {
  unhandled = 0;
  JSValue result = JS_Call(ctx, function, JS_UNDEFINED, argc, argv);
  JSValue thrown = JS_IsException(result) ? JS_GetException(ctx) : JS_UNDEFINED;
  for (JSContext *owner; JS_ExecutePendingJob(JS_GetRuntime(ctx), &owner);) {
  }
  if (JS_IsException(result)) return JS_Throw(ctx, thrown);
  if (JS_IsObject(result)) result = await(ctx, result);
  if (!unhandled || JS_IsException(result)) return result;
  JS_FreeValue(ctx, result);
  return JS_Throw(ctx, JS_DupValue(ctx, rejection));
}

NATIVE(call) { return call_script(ctx, argv[0], argc - 1, argv + 1); }

JSValue add_class(JSContext *ctx, JSClassID *id, const JSClassDef *definition) {
  JS_NewClass(JS_GetRuntime(ctx), JS_NewClassID(id), definition);
  JSValue prototype = JS_NewObject(ctx);
  JS_SetClassProto(ctx, *id, prototype);
  // This object is never freed, so that the shape which it shares with the class's objects is not made anew for each.
  JS_NewObjectProto(ctx, prototype);
  return prototype;
}

static void append_text(JSValue value) {
  size_t length;
  const char *text = JS_ToCStringLen(ctx, &length, value);
  if (text) dbuf_put(&reply, (const uint8_t *)text, length);
  JS_FreeCString(ctx, text);
  JS_FreeValue(ctx, value);
}

// Replies with an error that the runtime could not catch, such as one at the script's top level.
static void refuse(JSValue error) {
  reply.size = 0;
  dbuf_putc(&reply, 1);
  append_text(JS_DupValue(ctx, error));
  dbuf_putc(&reply, 0);
  append_text(JS_GetPropertyStr(ctx, error, "stack"));
  JS_FreeValue(ctx, error);
}

static int64_t finish(JSValue result) {
  if (JS_IsException(result)) refuse(JS_GetException(ctx));
  JS_FreeValue(ctx, result);
  return (int64_t)(uintptr_t)reply.buf << 32 | reply.size;
}

// The runtime is given the request, and its first two fields as a request to process has them.
static int64_t serve(const char *entry, uint32_t length) {
  call_number++;
  reply.size = 0;
  dbuf_putc(&reply, 0);
  JSValue arguments[] = {JS_NewArrayBuffer(ctx, request, length, NULL, NULL, FALSE), JS_NewInt32(ctx, get_u32(request)), JS_NewInt32(ctx, request[4])};
  JSValue result = invoke(ctx, engine, entry, 3, arguments);
  JS_FreeValue(ctx, arguments[0]);
  return finish(result);
}

// The first request of a copy has a name, the settings and the code, which ends with a zero byte.
static int64_t start(const char *entry, uint32_t length) {
  reserve = malloc(RESERVE_SIZE);
  dbuf_init2(&reply, NULL, resize_reply);
  JSRuntime *rt = JS_NewRuntime2(&allocator, NULL);
  JS_SetMaxStackSize(rt, STACK_SIZE);
  JS_SetHostPromiseRejectionTracker(rt, track_rejection, NULL);
  ctx = JS_NewContext(rt);
  engine = JS_NewObject(ctx);
  JS_SetPropertyStr(ctx, engine, "call", JS_NewCFunction(ctx, call, "call", 1));
  add_host_functions(ctx);
  add_row_functions(ctx);
  add_change_functions(ctx);
  add_json_functions(ctx);

  const uint8_t *with = request + 4 + get_u32(request), *code = with + 4 + get_u32(with);
  JS_SetPropertyStr(ctx, engine, "with", JS_NewStringLen(ctx, (const char *)with + 4, get_u32(with)));
  JSValue program = JS_Eval(ctx, (const char *)code, request + length - 1 - code, "bundle", JS_EVAL_TYPE_GLOBAL);
  JSValue result = JS_IsException(program) ? program : call_script(ctx, program, 1, &engine);
  JS_FreeValue(ctx, program);
  return JS_IsException(result) ? finish(result) : serve(entry, length);
}

EXPORT("sluice_abi_v1") void sluice_abi_v1(void) {}

EXPORT("sluice_buffer") uint8_t *sluice_buffer(uint32_t size) {
  free(request);
  if (!(request = malloc(size))) __builtin_trap();
  return request;
}

EXPORT("sluice_settings") int64_t sluice_settings(uint32_t length) { return start("settings", length); }
EXPORT("sluice_configure") int64_t sluice_configure(uint32_t length) { return start("configure", length); }
EXPORT("sluice_bind") int64_t sluice_bind(uint32_t length) { return serve("bind", length); }
EXPORT("sluice_ddl") int64_t sluice_ddl(uint32_t length) { return serve("ddl", length); }

EXPORT("sluice_process") int64_t sluice_process(uint32_t length) {
  commit_micros = begin_batch(request);
  int64_t result = serve("process", length);
  commit_micros = 0;
  return result;
}

// The host calls this after it has ended a call at a limit. That call's frames are still in memory, so a new error has their stack.
EXPORT("script_stack") int64_t script_stack(uint32_t unused) {
  free(reserve);
  JS_SetGCThreshold(JS_GetRuntime(ctx), -1);
  const char error[] = "new Error";
  refuse(JS_Eval(ctx, error, sizeof error - 1, "", JS_EVAL_TYPE_GLOBAL));
  return finish(JS_UNDEFINED);
}
