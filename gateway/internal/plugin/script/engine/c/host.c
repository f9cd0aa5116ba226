// The host's imports, the reply, and UTF-8 and base64, which QuickJS does not offer to scripts.
#include "engine.h"

IMPORT("log") void host_log(int32_t level, const char *text, size_t length);
IMPORT("count") void host_count(const char *name, size_t length, int64_t n);
IMPORT("lookup") size_t host_lookup(const uint8_t *request, size_t length);
IMPORT("lookup_result") void host_lookup_result(uint8_t *result);
IMPORT("match") int32_t host_match(const char *pattern, size_t length, const char *name, size_t name_length);

typedef struct {
  const char *bytes;
  size_t length;
} Text;

// The runtime passes only strings, so this cannot throw.
static Text text_of(JSContext *ctx, JSValueConst string) {
  Text text;
  text.bytes = JS_ToCStringLen(ctx, &text.length, string);
  return text;
}

static JSValue release(JSContext *ctx, Text text, JSValue result) {
  JS_FreeCString(ctx, text.bytes);
  return result;
}

NATIVE(log_line) {
  Text line = text_of(ctx, argv[1]);
  host_log(int_of(ctx, argv[0]), line.bytes, line.length);
  return release(ctx, line, JS_UNDEFINED);
}

NATIVE(count) {
  int64_t n;
  JS_ToBigInt64(ctx, &n, argv[1]);
  Text name = text_of(ctx, argv[0]);
  host_count(name.bytes, name.length, n);
  return release(ctx, name, JS_UNDEFINED);
}

NATIVE(match) {
  Text pattern = text_of(ctx, argv[0]), name = text_of(ctx, argv[1]);
  JSValue result = JS_NewInt32(ctx, host_match(pattern.bytes, pattern.length, name.bytes, name.length));
  return release(ctx, pattern, release(ctx, name, result));
}

NATIVE(lookup) {
  size_t start = int_of(ctx, argv[0]), size = host_lookup(reply.buf + start, reply.size - start);
  reply.size = start;
  dbuf_realloc(&reply, start + size);
  host_lookup_result(reply.buf + start);
  return JS_NewArrayBufferCopy(ctx, reply.buf + start, size);
}

NATIVE(decode) {
  size_t size;
  const char *bytes = (const char *)JS_GetArrayBuffer(ctx, &size, argv[0]);
  return bytes ? JS_NewStringLen(ctx, bytes + int_of(ctx, argv[1]), int_of(ctx, argv[2])) : JS_EXCEPTION;
}

NATIVE(encode) {
  Text text = text_of(ctx, argv[0]);
  return release(ctx, text, JS_NewArrayBufferCopy(ctx, (const uint8_t *)text.bytes, text.length));
}

const uint8_t *bytes_of(JSContext *ctx, JSValueConst array, size_t *length) {
  size_t offset, size;
  JSValue buffer = JS_GetTypedArrayBuffer(ctx, array, &offset, length, NULL);
  const uint8_t *bytes = JS_GetArrayBuffer(ctx, &size, buffer) + offset;
  JS_FreeValue(ctx, buffer);
  return bytes;
}

NATIVE(base64) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t length, size = 0;
  const uint8_t *bytes = bytes_of(ctx, argv[0], &length);
  char *text = js_malloc(ctx, length / 3 * 4 + 4);
  for (size_t i = 0; i < length; i += 3) {
    uint32_t group = bytes[i] << 16 | (i + 1 < length ? bytes[i + 1] << 8 : 0) | (i + 2 < length ? bytes[i + 2] : 0);
    for (int digit = 0; digit < 4; digit++) text[size++] = i + digit <= length ? digits[group >> (18 - 6 * digit) & 63] : '=';
  }
  JSValue string = new_text(ctx, (const uint8_t *)text, size);
  js_free(ctx, text);
  return string;
}

NATIVE(write_u8) {
  dbuf_putc(&reply, int_of(ctx, argv[0]));
  return JS_UNDEFINED;
}

NATIVE(write_u32) {
  dbuf_put_u32(&reply, int_of(ctx, argv[0]));
  return JS_UNDEFINED;
}

NATIVE(write_raw) {
  size_t length;
  const uint8_t *bytes = bytes_of(ctx, argv[0], &length);
  dbuf_put(&reply, bytes, length);
  return JS_UNDEFINED;
}

NATIVE(write_text) {
  Text text = text_of(ctx, argv[0]);
  dbuf_put_u32(&reply, text.length);
  dbuf_put(&reply, (const uint8_t *)text.bytes, text.length);
  return release(ctx, text, JS_UNDEFINED);
}

NATIVE(reply_size) { return JS_NewInt32(ctx, reply.size); }

NATIVE(truncate_reply) {
  reply.size = int_of(ctx, argv[0]);
  return JS_UNDEFINED;
}

void add_host_functions(JSContext *ctx) {
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_DEF("log", 2, log_line),    JS_CFUNC_DEF("count", 2, count),     JS_CFUNC_DEF("match", 2, match),
      JS_CFUNC_DEF("lookup", 1, lookup),   JS_CFUNC_DEF("decode", 3, decode),   JS_CFUNC_DEF("encode", 1, encode),
      JS_CFUNC_DEF("u8", 1, write_u8),       JS_CFUNC_DEF("u32", 1, write_u32),     JS_CFUNC_DEF("raw", 1, write_raw),
      JS_CFUNC_DEF("text", 1, write_text),   JS_CFUNC_DEF("size", 0, reply_size), JS_CFUNC_DEF("truncate", 1, truncate_reply),
      JS_CFUNC_DEF("base64", 1, base64),
  };
  JS_SetPropertyFunctionList(ctx, engine, functions, countof(functions));
}
