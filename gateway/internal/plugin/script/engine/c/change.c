// The loop over a batch. A change is an object with op, before and after, and the runtime gives it its methods.
#include "engine.h"

enum { OP, BEFORE, AFTER, ROWS };

typedef struct {
  // The list of rows is undefined until it is asked for.
  JSValue own[ROWS + 1];
} Change;

int32_t open_number = -1;

static JSClassID change_class;
static JSAtom names[ROWS + 1];
static JSValue open_change = JS_UNDEFINED;
// Set if the runtime has work to do once the script's function has returned.
static BOOL unfinished;

static struct {
  const uint8_t *rows;
  // Its changes have the images from `first` to `last`.
  int32_t size, first, last;
} batch;

static int get_own_property(JSContext *ctx, JSPropertyDescriptor *found, JSValueConst object, JSAtom name) {
  JSValue *own = ((Change *)JS_GetOpaque(object, change_class))->own;
  int i = name == names[AFTER] ? AFTER : name == names[BEFORE] ? BEFORE : name == names[OP] ? OP : ROWS;
  if (name != names[i]) return FALSE;
  if (i == ROWS && JS_IsUndefined(own[ROWS])) {
    own[ROWS] = JS_NewArray(ctx);
    for (int image = BEFORE, n = 0; image <= AFTER; image++) {
      if (JS_IsObject(own[image])) JS_DefinePropertyValueUint32(ctx, own[ROWS], n++, JS_DupValue(ctx, own[image]), JS_PROP_C_W_E);
    }
  }
  if (found) *found = (JSPropertyDescriptor){JS_PROP_C_W_E, JS_DupValue(ctx, own[i]), JS_UNDEFINED, JS_UNDEFINED};
  return TRUE;
}

static int get_own_property_names(JSContext *ctx, JSPropertyEnum **list, uint32_t *count, JSValueConst object) {
  Change *change = JS_GetOpaque(object, change_class);
  *count = 0;
  *list = js_malloc(ctx, ROWS * sizeof(JSPropertyEnum));
  for (int i = 0; i < ROWS; i++) {
    if (!JS_IsUndefined(change->own[i])) (*list)[(*count)++].atom = JS_DupAtom(ctx, names[i]);
  }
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
  for (int i = 0; i <= ROWS; i++) JS_MarkValue(rt, change->own[i], mark);
}

static void free_change(JSRuntime *rt, JSValue object) {
  Change *change = JS_GetOpaque(object, change_class);
  for (int i = 0; i <= ROWS; i++) JS_FreeValueRT(rt, change->own[i]);
  js_free_rt(rt, change);
}

int64_t begin_batch(const uint8_t *request) {
  enum { UPDATE = 2, DELETE = 3 };
  const uint8_t op = request[4], *rest = request + 13;
  for (int text = 0; text < 2; text++) rest += 4 + get_u32(rest);
  batch = (typeof(batch)){rest + 4, get_u32(rest), op == UPDATE || op == DELETE ? BEFORE : AFTER, op == DELETE ? BEFORE : AFTER};
  return get_u64(request + 5);
}

// `changes` and `run` take the layout and the operation first.
static JSValue new_change(JSContext *ctx, JSValueConst *argv) {
  Change *change = js_malloc(ctx, sizeof(Change));
  *change = (Change){{JS_DupValue(ctx, argv[1]), JS_UNDEFINED, JS_UNDEFINED, JS_UNDEFINED}};
  for (int image = batch.first; image <= batch.last; image++) change->own[image] = new_row(ctx, (struct Layout *)int_of(ctx, argv[0]), image - BEFORE);
  JSValue object = JS_NewObjectClass(ctx, change_class);
  JS_SetOpaque(object, change);
  return object;
}

static void load_change(JSContext *ctx, JSValueConst object, const uint8_t **rows, int32_t number) {
  Change *change = JS_GetOpaque(object, change_class);
  for (int image = batch.first; image <= batch.last; image++) load_row(ctx, change->own[image], rows, number);
}

// The objects of a change can serve for the next, if the script has neither kept nor altered them.
static BOOL is_reusable(JSContext *ctx, JSValueConst object, JSValueConst op) {
  JSValue *own = ((Change *)JS_GetOpaque(object, change_class))->own;
  BOOL listed = !JS_IsUndefined(own[ROWS]);
  return own[OP] == op && is_untouched(object, 1) && is_untouched(own[batch.first], 1 + listed) && is_untouched(own[batch.last], 1 + listed) &&
         (!listed || (is_untouched(own[ROWS], 1) && is_list_of(ctx, own[ROWS], own + batch.first, batch.last - batch.first + 1)));
}

NATIVE(changes) {
  const uint8_t *rows = batch.rows;
  JSValue list = JS_NewArray(ctx);
  for (int i = 0; i < batch.size; i++) {
    JSValue change = new_change(ctx, argv);
    load_change(ctx, change, &rows, -1);
    JS_SetPropertyUint32(ctx, list, i, change);
  }
  return list;
}

NATIVE(run) {
  const uint8_t *rows = batch.rows;
  JSValue result = JS_UNDEFINED;
  for (int number = 0; number < batch.size && !JS_IsException(result); number++) {
    if (number == 0 || !is_reusable(ctx, open_change, argv[1])) {
      JS_FreeValue(ctx, open_change);
      open_change = new_change(ctx, argv);
    }
    load_change(ctx, open_change, &rows, number);
    open_number = number;
    unfinished = JS_VALUE_GET_BOOL(argv[3]);
    result = JS_IsUndefined(argv[2]) ? JS_UNDEFINED : call_script(ctx, argv[2], 1, &open_change);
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
  }
  JS_FreeValue(ctx, open_change);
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
      JS_CFUNC_DEF("changes", 2, changes), JS_CFUNC_DEF("run", 4, run),   JS_CFUNC_DEF("open", 0, get_open),
      JS_CFUNC_DEF("defer", 0, defer),     JS_CFUNC_DEF("edit", 1, edit),
  };
  JS_SetPropertyFunctionList(ctx, engine, functions, countof(functions));
}
