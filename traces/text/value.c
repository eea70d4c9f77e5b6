#include "traces/text/value.h"

#include <string.h>
#include <strings.h>

#include "traces/text/unicode.h"

Value value_of_text(const char *text)
{
    return (Value){.kind = VALUE_STRING, .text = text, .length = strlen(text)};
}

Value value_key(const Value *member)
{
    return (Value){.kind = VALUE_STRING,
                   .text = member->key,
                   .length = member->key_length,
                   .escaped = member->key_escaped};
}

const Value *value_member(const Value *object, const char *key)
{
    if (object == NULL) {
        return NULL;
    }
    const size_t length = strlen(key);
    FOR_EACH_MEMBER (member, object) {
        if (member->key_length == length && memcmp(member->key, key, length) == 0) {
            return member;
        }
    }
    return NULL;
}

/* The code unit of a \uXXXX at `at`, or U+FFFD with `at` left alone. */
static uint32_t read_unit(const char **at, const char *end)
{
    const char *escape = *at;
    if (end - escape < 6 || escape[0] != '\\' || escape[1] != 'u') {
        return UNICODE_REPLACEMENT;
    }
    uint32_t unit = 0;
    for (const char *digit = escape + 2; digit < escape + 6; digit++) {
        const uint32_t letter = (uint32_t)((*digit | 0x20) - 'a');
        if (!is_digit(*digit) && letter >= 6) {
            return UNICODE_REPLACEMENT;
        }
        unit = unit * 16 + (is_digit(*digit) ? (uint32_t)(*digit - '0') : letter + 10);
    }
    *at += 6;
    return unit;
}

/* Adds what the backslash at `at` stands for, and returns what follows. */
static const char *add_escape(Text *text, const char *at, const char *end)
{
    const char *after = at;
    uint32_t code = read_unit(&after, end);
    if (after == at) {
        static const char letters[] = "bfnrt";
        const char *letter = memchr(letters, at[1], sizeof letters - 1);
        text_add_bytes(text, letter != NULL ? &"\b\f\n\r\t"[letter - letters] : at + 1, 1);
        return at + 2;
    }
    const char *after_pair = after;
    const uint32_t low = read_unit(&after_pair, end);
    if (utf16_is_pair(code, low)) {
        code = utf16_join(code, low);
        after = after_pair;
    }
    char bytes[UTF8_MAX_BYTES];
    text_add_bytes(text, bytes, utf8_encode(code, bytes));
    return after;
}

void value_unescape(const Value *value, Text *text)
{
    const char *at = value->text;
    const char *end = at + value->length;
    const char escape = value->kind == VALUE_CELL ? '"' : '\\';
    text->length = 0;
    for (const char *next = NULL;
         value->escaped && end - at > 1 && (next = memchr(at, escape, end - at - 1)) != NULL;) {
        const bool doubled = value->kind == VALUE_CELL;
        text_add_bytes(text, at, (size_t)(next - at) + doubled);
        at = doubled ? next + 2 : add_escape(text, next, end);
    }
    text_add_bytes(text, at, (size_t)(end - at));
}

void value_trimmed(const Value *value, Text *text)
{
    value_unescape(value, text);
    while (text->length > 0 && strchr(" \t", text->bytes[text->length - 1]) != NULL) {
        text->bytes[--text->length] = '\0';
    }
    const size_t spaces = strspn(text->bytes, " \t");
    text->length -= spaces;
    memmove(text->bytes, text->bytes + spaces, text->length + 1);
}

bool value_is(const Value *value, const char *word)
{
    return value != NULL && value->length == strlen(word) &&
           strncasecmp(value->text, word, value->length) == 0;
}

/* The length of the printable character that a NUL-terminated text starts with, or 0. */
static size_t printable_bytes(const char *text)
{
    static const uint32_t min[] = {0x20, 0xa0, 0x800, 0x10000};
    const unsigned char lead = (unsigned char)text[0];
    const size_t last = (size_t)(lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    if (last == 0) {
        return lead >= min[0] && lead < 0x7f;
    }
    uint32_t code = lead & (0x7fU >> last);
    for (size_t i = 1; i <= last; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= min[last] && code < 0x110000 && (code & ~0x7ffU) != 0xd800 ? last + 1 : 0;
}

const char *value_printable(Arena *arena, const Value *value, size_t limit)
{
    Text whole = {.arena = arena};
    Text shown = {.arena = arena};
    value_trimmed(value, &whole);
    size_t at = 0;
    while (at < whole.length && at < limit) {
        const size_t length = printable_bytes(whole.bytes + at);
        text_add_bytes(&shown, length > 0 ? whole.bytes + at : "?", length + (length == 0));
        at += length + (length == 0);
    }
    text_add(&shown, "%s", at < whole.length ? "..." : "");
    arena_free(whole.bytes);
    return shown.bytes;
}
