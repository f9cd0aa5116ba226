// QuickJS itself, and the few shortcuts that need its private types. They take a third off the time for a row.
#include "quickjs.c"

BOOL is_untouched(JSValueConst object, int references) {
  JSObject *p = JS_VALUE_GET_OBJ(object);
  return p->header.ref_count == references && p->weakref_count == 0 && p->extensible && p->shape->prop_count == (p->class_id == JS_CLASS_ARRAY);
}

BOOL is_list_of(JSContext *ctx, JSValueConst array, JSValueConst *items, uint32_t count) {
  JSValue *has;
  uint32_t length;
  if (!js_get_fast_array(ctx, array, &has, &length) || length != count) return FALSE;
  return has[0] == items[0] && has[count - 1] == items[count - 1] && JS_VALUE_GET_OBJ(array)->prop[0].u.value == JS_NewInt32(ctx, count);
}

JSValue new_text(JSContext *ctx, const uint8_t *bytes, uint32_t length) {
  uint64_t all = 0;
  uint32_t i = 0;
  for (; i + 8 <= length; i += 8) all |= get_u64(bytes + i);
  for (; i < length; i++) all |= bytes[i];
  return all & 0x8080808080808080 ? JS_NewStringLen(ctx, (const char *)bytes, length) : js_new_string8_len(ctx, (const char *)bytes, length);
}
