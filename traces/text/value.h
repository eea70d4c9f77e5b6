/* A JSON value or a CSV cell, as a view of the text that it was written in. */
#ifndef TRACES_TEXT_VALUE_H
#define TRACES_TEXT_VALUE_H

#include "sim/base/text.h"
#include "sim/base/vector.h"

typedef VECTOR(uint64_t) Ids;

typedef enum {
    VALUE_NULL,
    VALUE_WORD,   /* a JSON number, true, false, NaN or Infinity */
    VALUE_STRING, /* without its quotes */
    VALUE_CELL,   /* without its quotes, and the spaces around it */
    VALUE_LIST,
    VALUE_OBJECT
} ValueKind;

/* An object's members follow it in memory, each followed by its own. A list keeps only its text. */
typedef struct {
    ValueKind kind;
    bool escaped, key_escaped;
    const char *text, *key;
    size_t length, key_length;
    size_t descendants;
    /* A list of plain unsigned integers has them ready: `id_count` of `ids`, from `first_id`. */
    const Ids *ids;
    size_t first_id, id_count;
} Value;

#define FOR_EACH_MEMBER(member, object)                                                            \
    for (const Value *(member) = (object) + 1; (member) <= (object) + (object)->descendants;       \
         (member) += (member)->descendants + 1)

static inline bool is_digit(char letter)
{
    return (unsigned char)(letter - '0') < 10;
}

static inline bool is_letter(char letter)
{
    return (unsigned char)((letter | 0x20) - 'a') < 26;
}

static inline bool value_is_absent(const Value *value)
{
    return value->kind == VALUE_NULL || value->length == 0;
}

/* A string, for text that is not in a file. */
Value value_of_text(const char *text);
/* A member's key, as a string. */
Value value_key(const Value *member);
/* The member with exactly this key, or NULL. `object` may be NULL, or no object. */
const Value *value_member(const Value *object, const char *key);

/* Replaces `text` with the value's, its escapes undone. */
void value_unescape(const Value *value, Text *text);
/* The same without the spaces around it. */
void value_trimmed(const Value *value, Text *text);
/* Whether it is this ASCII word, in any case. `value` may be NULL. */
bool value_is(const Value *value, const char *word);
/* At most `limit` bytes of it, as valid UTF-8 with no control characters: safe to show. */
NEVER_NULL const char *value_printable(Arena *arena, const Value *value, size_t limit);

#endif
