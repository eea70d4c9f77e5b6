/* The little of Unicode that reading a trace needs. */
#ifndef TRACES_TEXT_UNICODE_H
#define TRACES_TEXT_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    UTF8_MAX_BYTES = 4,
    UTF16_PAIR_BYTES = 4,
    UNICODE_REPLACEMENT = 0xfffd
};

static inline bool utf16_is_pair(uint32_t high, uint32_t low)
{
    return (high & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00;
}

static inline uint32_t utf16_join(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Returns how many bytes it wrote. */
static inline size_t utf8_encode(uint32_t code, char *to)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    const size_t last = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = last; i > 0; i--) {
        to[i] = (char)(0x80 | (code & 0x3f));
        code >>= 6;
    }
    to[0] = (char)(leads[last] | code);
    return last + 1;
}

/* The length of the no-break space, wide or narrow, that a text starts with, or 0. */
static inline size_t utf8_hard_space_bytes(const char *text, size_t length)
{
    if (length >= 2 && text[0] == '\xc2' && text[1] == '\xa0') {
        return 2;
    }
    return length >= 3 && text[0] == '\xe2' && text[1] == '\x80' && text[2] == '\xaf' ? 3 : 0;
}

/* The length of the byte order mark that a NUL-terminated text starts with, or 0. */
static inline size_t utf8_mark_bytes(const char *text)
{
    return text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf' ? 3 : 0;
}

#endif
