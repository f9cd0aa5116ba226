// A scan of JSON text, which would be slow as a regular expression.
#include "engine.h"

// Tells whether JavaScript holds a number exactly, and writes it with the same text. It may say no when in doubt.
static BOOL is_plain(const char *number, size_t length) {
  enum { EXACT_DIGITS = 15 };
  BOOL fraction = memchr(number, '.', length) != NULL;
  const char *digits = number + (*number == '-');
  if (length > EXACT_DIGITS || memchr(number, 'e', length) || memchr(number, 'E', length)) return FALSE;
  return fraction ? number[length - 1] != '0' && strncmp(digits, "0.000000", 8) : digits == number || *digits != '0';
}

NATIVE(has_plain_numbers) {
  const char *text = JS_ToCString(ctx, argv[0]);
  BOOL plain = TRUE;
  for (const char *at = text; plain && *at; at++) {
    if (*at == '"') {
      while (*++at != '"') at += *at == '\\';
    } else if (*at == '-' || (*at >= '0' && *at <= '9')) {
      size_t length = strspn(at, "0123456789.eE+-");
      plain = is_plain(at, length);
      at += length - 1;
    }
  }
  JS_FreeCString(ctx, text);
  return JS_NewBool(ctx, plain);
}

void add_json_functions(JSContext *ctx) { JS_SetPropertyStr(ctx, engine, "hasPlainNumbers", JS_NewCFunction(ctx, has_plain_numbers, "", 1)); }
