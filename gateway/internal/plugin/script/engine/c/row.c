// A row is an object that reads each column from the request when it is asked for, and writes each assignment to the reply.
// Plain text and integers are dealt with here, and all else by the methods of the runtime's Layout.
#include "engine.h"

enum { OTHER, TEXT, NUMBER, SIGNED, UNSIGNED };
enum { EDIT_SET = 2, PRESENT = 0 };

#define NULL_BIT (1u << 31)
#define ABSENT_BIT (1u << 30)
#define OFFSET_BITS (ABSENT_BIT - 1)

typedef struct {
  JSAtom name;
  // Its place in the rows that are sent and in the output, or -1.
  int32_t read, out;
  // How it is read and written here. A value beyond min and max, which for text count bytes, is left to the runtime.
  int32_t read_as, write_as, min, max;
} Column;

// A layout lasts as long as the copy of the plugin, as the binding that it belongs to does.
typedef struct Layout {
  JSValue hooks;
  int32_t width, count;
  Column columns[];
} Layout;

typedef struct {
  Layout *layout;
  const uint8_t *data;
  uint32_t call;
  int32_t change;
  uint8_t image;
  // The values that were assigned, or made by the runtime. It is NULL until there is one.
  JSValue *held;
} Row;

static JSClassID row_class;
// What the last read of a row found, which tells where an undefined that is assigned has come from.
static enum { FOUND, ABSENT, UNKNOWN } last_read;

static Row *row_of(JSContext *ctx, JSValueConst object) {
  Row *row = JS_GetOpaque(object, row_class);
  if (row->call == call_number) return row;
  JS_ThrowTypeError(ctx, "this row belongs to an earlier change: to keep its values, copy them with {...row}");
  return NULL;
}

static BOOL is_held(Row *row, int i) { return row->held && !JS_IsUninitialized(row->held[i]); }

static void hold(JSContext *ctx, Row *row, int i, JSValue value) {
  if (!row->held) {
    row->held = js_malloc(ctx, row->layout->count * sizeof(JSValue));
    for (int j = 0; j < row->layout->count; j++) row->held[j] = JS_UNINITIALIZED;
  }
  JSValue former = row->held[i];
  row->held[i] = value;
  JS_FreeValue(ctx, former);
}

enum { NO_COLUMN = -1, THROWN = -2 };

static int find(JSContext *ctx, Layout *layout, JSAtom name, BOOL required) {
  for (int i = 0; i < layout->count; i++) {
    if (layout->columns[i].name == name) return i;
  }
  JSValue arguments[] = {JS_AtomToValue(ctx, name), JS_NewBool(ctx, required)};
  JSValue index = invoke(ctx, layout->hooks, "find", 2, arguments);
  JS_FreeValue(ctx, arguments[0]);
  return JS_IsException(index) ? THROWN : int_of(ctx, index);
}

static uint32_t start_of(Row *row, Column *column) {
  return column->read ? get_u32(row->data + 4 * column->read - 4) & OFFSET_BITS : 4 * row->layout->width;
}

static JSValue read_column(JSContext *ctx, JSValueConst object, Row *row, int i) {
  if (is_held(row, i)) return JS_DupValue(ctx, row->held[i]);
  Column *column = &row->layout->columns[i];
  uint32_t word = column->read < 0 ? ABSENT_BIT : get_u32(row->data + 4 * column->read);
  JSValue arguments[] = {object, JS_NewInt32(ctx, i), JS_UNDEFINED};
  if (word & NULL_BIT) return JS_NULL;
  if (word & ABSENT_BIT) return invoke(ctx, row->layout->hooks, "missing", 2, arguments);
  uint32_t start = start_of(row, column);
  const uint8_t *bytes = row->data + start;
  switch (column->read_as) {
  case TEXT: return new_text(ctx, bytes, word - start);
  case NUMBER: return JS_NewInt64(ctx, get_u64(bytes));
  case SIGNED: return JS_NewBigInt64(ctx, get_u64(bytes));
  case UNSIGNED: return JS_NewBigUint64(ctx, get_u64(bytes));
  }
  arguments[2] = JS_NewArrayBufferCopy(ctx, bytes, word - start);
  JSValue value = invoke(ctx, row->layout->hooks, "read", 3, arguments);
  JS_FreeValue(ctx, arguments[2]);
  if (!JS_IsException(value)) hold(ctx, row, i, JS_DupValue(ctx, value));
  return value;
}

static int get_own_property(JSContext *ctx, JSPropertyDescriptor *found, JSValueConst object, JSAtom name) {
  Row *row = row_of(ctx, object);
  int i = row ? find(ctx, row->layout, name, FALSE) : THROWN;
  last_read = UNKNOWN;
  if (i < 0) return i == THROWN ? -1 : FALSE;
  JSValue value = read_column(ctx, object, row, i);
  if (JS_IsException(value)) return -1;
  last_read = JS_IsUndefined(value) ? ABSENT : FOUND;
  if (last_read == ABSENT) return FALSE;
  if (found) *found = (JSPropertyDescriptor){JS_PROP_C_W_E, value, JS_UNDEFINED, JS_UNDEFINED};
  else JS_FreeValue(ctx, value);
  return TRUE;
}

static int get_own_property_names(JSContext *ctx, JSPropertyEnum **names, uint32_t *count, JSValueConst object) {
  Row *row = row_of(ctx, object);
  if (!row) return -1;
  *count = row->layout->count;
  *names = js_malloc(ctx, (*count + 1) * sizeof(JSPropertyEnum));
  for (int i = 0; i < *count; i++) (*names)[i].atom = JS_DupAtom(ctx, row->layout->columns[i].name);
  return 0;
}

static void put_set(Row *row, Column *column, const void *bytes, uint32_t length) {
  enum { FIXED = 15 };
  dbuf_realloc(&reply, reply.size + FIXED + length);
  uint8_t *edit = reply.buf + reply.size;
  edit[0] = EDIT_SET;
  put_u32(edit + 1, row->change);
  edit[5] = row->image;
  put_u32(edit + 6, column->out);
  edit[10] = PRESENT;
  put_u32(edit + 11, length);
  memcpy(edit + FIXED, bytes, length);
  reply.size += FIXED + length;
}

// Half of a character is written as 0xED and a byte from 0xA0 up.
static BOOL is_whole(const uint8_t *text, size_t length) {
  for (const uint8_t *at = text; (at = memchr(at, 0xED, text + length - at)); at++) {
    if (at[1] >= 0xA0) return FALSE;
  }
  return TRUE;
}

static BOOL write_plain(JSContext *ctx, Row *row, Column *column, JSValueConst value) {
  if (column->write_as == NUMBER && JS_VALUE_GET_TAG(value) == JS_TAG_INT) {
    int64_t n = JS_VALUE_GET_INT(value);
    BOOL fits = n >= column->min && n <= column->max;
    if (fits) put_set(row, column, &n, sizeof n);
    return fits;
  }
  if (column->write_as != TEXT || !JS_IsString(value)) return FALSE;
  size_t length;
  const char *text = JS_ToCStringLen(ctx, &length, value);
  BOOL fits = text && length <= column->max && is_whole((const uint8_t *)text, length);
  if (fits) put_set(row, column, text, length);
  JS_FreeCString(ctx, text);
  return fits;
}

static int set_property(JSContext *ctx, JSValueConst object, JSAtom name, JSValueConst value, JSValueConst receiver, int flags) {
  Row *row = row_of(ctx, object);
  int i = row ? find(ctx, row->layout, name, TRUE) : THROWN;
  if (i < 0) return -1;
  if (row->change < 0 || row->change != open_number) {
    JS_ThrowTypeError(ctx, "only the rows of the change at hand can be assigned to");
    return -1;
  }
  if (write_plain(ctx, row, &row->layout->columns[i], value)) {
    hold(ctx, row, i, JS_DupValue(ctx, value));
    return TRUE;
  }
  JSValue arguments[] = {object, JS_NewInt32(ctx, i), value, JS_NewInt32(ctx, last_read)};
  JSValue stored = invoke(ctx, row->layout->hooks, "write", 4, arguments);
  if (JS_IsException(stored)) return -1;
  hold(ctx, row, i, stored);
  return TRUE;
}

static int define_own_property(JSContext *ctx, JSValueConst object, JSAtom name, JSValueConst value, JSValueConst getter, JSValueConst setter, int flags) {
  return flags & JS_PROP_HAS_VALUE ? set_property(ctx, object, name, value, object, flags) : TRUE;
}

static int delete_property(JSContext *ctx, JSValueConst object, JSAtom name) {
  JS_ThrowTypeError(ctx, "a column cannot be deleted from one row: assign null, or list it under drop in `export const columns`");
  return -1;
}

static void mark_row(JSRuntime *rt, JSValueConst object, JS_MarkFunc *mark) {
  Row *row = JS_GetOpaque(object, row_class);
  for (int i = 0; row->held && i < row->layout->count; i++) JS_MarkValue(rt, row->held[i], mark);
}

static void free_row(JSRuntime *rt, JSValue object) {
  Row *row = JS_GetOpaque(object, row_class);
  for (int i = 0; row->held && i < row->layout->count; i++) JS_FreeValueRT(rt, row->held[i]);
  js_free_rt(rt, row->held);
  js_free_rt(rt, row);
}

NATIVE(new_layout) {
  enum { FIELDS = 7 };
  int32_t count = int_of(ctx, argv[2]);
  Layout *layout = js_malloc(ctx, sizeof(Layout) + count * sizeof(Column));
  *layout = (Layout){JS_DupValue(ctx, argv[0]), int_of(ctx, argv[1]), count};
  for (int i = 0; i < count; i++) {
    JSValue name = JS_GetPropertyUint32(ctx, argv[3], i * FIELDS);
    int32_t n[FIELDS];
    for (int field = 1; field < FIELDS; field++) n[field] = int_of(ctx, JS_GetPropertyUint32(ctx, argv[3], i * FIELDS + field));
    layout->columns[i] = (Column){JS_ValueToAtom(ctx, name), n[1], n[2], n[3], n[4], n[5], n[6]};
    JS_FreeValue(ctx, name);
  }
  return JS_NewInt32(ctx, (intptr_t)layout);
}

JSValue new_row(JSContext *ctx, Layout *layout, int image) {
  Row *row = js_malloc(ctx, sizeof(Row));
  *row = (Row){layout, .call = call_number, .image = image};
  JSValue object = JS_NewObjectClass(ctx, row_class);
  JS_SetOpaque(object, row);
  return object;
}

void load_row(JSContext *ctx, JSValueConst object, const uint8_t **rows, int32_t change) {
  Row *row = JS_GetOpaque(object, row_class);
  for (int i = 0; row->held && i < row->layout->count; i++) {
    if (is_held(row, i)) hold(ctx, row, i, JS_UNINITIALIZED);
  }
  row->data = *rows;
  row->change = change;
  last_read = FOUND;
  if (row->layout->width) *rows += get_u32(*rows + 4 * row->layout->width - 4) & OFFSET_BITS;
}

NATIVE(holds) { return JS_NewBool(ctx, is_held(JS_GetOpaque(argv[0], row_class), int_of(ctx, argv[1]))); }

NATIVE(arrived_as) {
  Row *row = JS_GetOpaque(argv[0], row_class);
  Column *column = &row->layout->columns[int_of(ctx, argv[1])];
  size_t length, start = start_of(row, column);
  const uint8_t *bytes = bytes_of(ctx, argv[2], &length);
  return JS_NewBool(ctx, start + length == get_u32(row->data + 4 * column->read) && !memcmp(row->data + start, bytes, length));
}

void add_row_functions(JSContext *ctx) {
  static JSClassExoticMethods methods = {get_own_property, get_own_property_names, delete_property, define_own_property, .set_property = set_property};
  add_class(ctx, &row_class, &(JSClassDef){"Row", free_row, mark_row, .exotic = &methods});
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_DEF("layout", 4, new_layout), JS_CFUNC_DEF("holds", 2, holds), JS_CFUNC_DEF("arrivedAs", 3, arrived_as)};
  JS_SetPropertyFunctionList(ctx, engine, functions, countof(functions));
}
