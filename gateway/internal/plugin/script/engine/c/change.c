// The loop over a batch. A change is an object with op, before and after, and the runtime gives it its methods.
#include "engine.h"

enum { OP, BEFORE, AFTER, OWN, ROWS = OWN };

typedef struct {
  JSValue own[OWN];
} Change;

int32_t open_number = -1;

static JSClassID change_class;
static JSAtom names[OWN + 1];
static JSValue open_change = JS_UNDEFINED;
// Set if the runtime has work to do once the script's function has returned.
static BOOL unfinished;

static JSValue images_of(JSContext *ctx, Change *change) {
  JSValue list = JS_NewArray(ctx);
  for (int image = BEFORE, n = 0; image <= AFTER; image++) {
    if (JS_IsObject(change->own[image])) JS_DefinePropertyValueUint32(ctx, list, n++, JS_DupValue(ctx, change->own[image]), JS_PROP_C_W_E);
  }
  return list;
}

static int get_own_property(JSContext *ctx, JSPropertyDescriptor *found, JSValueConst object, JSAtom name) {
  Change *change = JS_GetOpaque(object, change_class);
  for (int i = 0; i <= ROWS; i++) {
    if (names[i] != name || (i < OWN && JS_IsUndefined(change->own[i]))) continue;
    if (found) *found = (JSPropertyDescriptor){JS_PROP_C_W_E, i == ROWS ? images_of(ctx, change) : JS_DupValue(ctx, change->own[i]), JS_UNDEFINED, JS_UNDEFINED};
    return TRUE;
  }
  return FALSE;
}

static int get_own_property_names(JSContext *ctx, JSPropertyEnum **list, uint32_t *count, JSValueConst object) {
  *count = OWN;
  *list = js_malloc(ctx, OWN * sizeof(JSPropertyEnum));
  for (int i = 0; i < OWN; i++) (*list)[i].atom = JS_DupAtom(ctx, names[i]);
  return 0;
}

// The runtime makes the edit, or refuses. An image stays the same object.
static int set_property(JSContext *ctx, JSValueConst object, JSAtom name, JSValueConst value, JSValueConst receiver, int flags) {
  JSValue arguments[] = {object, JS_AtomToValue(ctx, name), value};
  JSValue result = invoke(ctx, engine, "assign", 3, arguments);
  JS_FreeValue(ctx, arguments[1]);
  if (JS_IsException(result)) return -1;
  if (name == names[OP]) {
    JSValue *op = &((Change *)JS_GetOpaque(object, change_class))->own[OP];
    JS_FreeValue(ctx, *op);
    *op = JS_DupValue(ctx, value);
  }
  return TRUE;
}

static void mark_change(JSRuntime *rt, JSValueConst object, JS_MarkFunc *mark) {
  Change *change = JS_GetOpaque(object, change_class);
  for (int i = 0; i < OWN; i++) JS_MarkValue(rt, change->own[i], mark);
}

static void free_change(JSRuntime *rt, JSValue object) {
  Change *change = JS_GetOpaque(object, change_class);
  for (int i = 0; i < OWN; i++) JS_FreeValueRT(rt, change->own[i]);
  js_free_rt(rt, change);
}

// A batch as the runtime describes it, in the first arguments of `changes` and `run`.
typedef struct {
  const uint8_t *rows;
  struct Layout *layout;
  JSValue op;
  int32_t images, size;
} Batch;

static Batch batch_of(JSContext *ctx, JSValueConst *argv) {
  size_t size;
  const uint8_t *rows = JS_GetArrayBuffer(ctx, &size, argv[0]) + int_of(ctx, argv[1]);
  return (Batch){rows, (struct Layout *)int_of(ctx, argv[2]), argv[3], int_of(ctx, argv[4]), int_of(ctx, argv[5])};
}

static JSValue next_change(JSContext *ctx, Batch *batch, int32_t number) {
  Change *change = js_malloc(ctx, sizeof(Change));
  change->own[OP] = JS_DupValue(ctx, batch->op);
  for (int image = 0; image < 2; image++) {
    change->own[BEFORE + image] = batch->images & (1 << image) ? next_row(ctx, batch->layout, &batch->rows, number, image) : JS_UNDEFINED;
  }
  JSValue object = JS_NewObjectClass(ctx, change_class);
  JS_SetOpaque(object, change);
  return object;
}

NATIVE(changes) {
  Batch batch = batch_of(ctx, argv);
  JSValue list = JS_NewArray(ctx);
  for (int i = 0; i < batch.size; i++) JS_SetPropertyUint32(ctx, list, i, next_change(ctx, &batch, -1));
  return list;
}

NATIVE(run) {
  Batch batch = batch_of(ctx, argv);
  JSValue result = JS_UNDEFINED;
  for (int number = 0; number < batch.size && !JS_IsException(result); number++) {
    open_change = next_change(ctx, &batch, number);
    open_number = number;
    unfinished = JS_VALUE_GET_BOOL(argv[7]);
    result = JS_IsUndefined(argv[6]) ? JS_UNDEFINED : call_script(ctx, argv[6], 1, &open_change);
    if (!JS_IsException(result) && (unfinished || JS_IsObject(result))) {
      JSValue returned = result;
      result = invoke(ctx, engine, "finish", 1, &returned);
      JS_FreeValue(ctx, returned);
    }
    if (JS_IsException(result)) {
      JSValue thrown = JS_GetException(ctx);
      result = invoke(ctx, engine, "fail", 1, &thrown);
      JS_FreeValue(ctx, thrown);
    }
    JS_FreeValue(ctx, result);
    JS_FreeValue(ctx, open_change);
  }
  open_change = JS_UNDEFINED;
  open_number = -1;
  return JS_IsException(result) ? result : JS_UNDEFINED;
}

NATIVE(get_open) { return JS_DupValue(ctx, open_change); }

NATIVE(defer) {
  unfinished = TRUE;
  return JS_UNDEFINED;
}

NATIVE(edit) {
  dbuf_putc(&reply, int_of(ctx, argv[0]));
  dbuf_put_u32(&reply, open_number);
  return JS_UNDEFINED;
}

void add_change_functions(JSContext *ctx) {
  static JSClassExoticMethods methods = {get_own_property, get_own_property_names, .set_property = set_property};
  const char *spelled[] = {"op", "before", "after", "rows"};
  for (int i = 0; i <= ROWS; i++) names[i] = JS_NewAtom(ctx, spelled[i]);
  JSValue prototype = add_class(ctx, &change_class, &(JSClassDef){"Change", free_change, mark_change, .exotic = &methods});
  JS_SetPropertyStr(ctx, engine, "changePrototype", JS_DupValue(ctx, prototype));
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_DEF("changes", 6, changes), JS_CFUNC_DEF("run", 8, run),   JS_CFUNC_DEF("open", 0, get_open),
      JS_CFUNC_DEF("defer", 0, defer),     JS_CFUNC_DEF("edit", 1, edit),
  };
  JS_SetPropertyFunctionList(ctx, engine, functions, countof(functions));
}
