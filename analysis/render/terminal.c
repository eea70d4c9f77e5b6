/* Text that is safe to print, and how wide it is. Declared in page.h. */
#include "analysis/render/page.h"

/* The bytes of the UTF-8 character at `text`, or 0 if it is not a valid one. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t min[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0xC2 || *code > 0xF4) {
        return *code < 0x80;
    }
    const size_t length = *code >= 0xF0 ? 4 : *code >= 0xE0 ? 3 : 2;
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    const bool valid =
        *code >= min[length] && *code <= 0x10FFFF && (*code < 0xD800 || *code > 0xDFFF);
    return valid ? length : 0;
}

static bool within(uint32_t code, uint32_t first, uint32_t last)
{
    return code >= first && code <= last;
}

/* Controls, and the characters that break a line or turn its direction. */
static bool moves_the_cursor(uint32_t code)
{
    return code < 0x20 || within(code, 0x7F, 0x9F) || within(code, 0x2028, 0x202E) ||
           within(code, 0x2066, 0x2069);
}

const char *terminal_safe(Arena *arena, const char *text)
{
    Text safe = {.arena = arena};
    const char *uncopied = text;
    while (*text != '\0') {
        uint32_t code = 0;
        const size_t length = decode(text, &code);
        if (length == 0 || moves_the_cursor(code)) {
            text_add_bytes(&safe, uncopied, (size_t)(text - uncopied));
            text_add(&safe, "\\x%02x", (unsigned char)*text++);
            uncopied = text;
        } else {
            text += length;
        }
    }
    text_add_bytes(&safe, uncopied, (size_t)(text - uncopied));
    return text_string(&safe);
}

static size_t columns_of(uint32_t code)
{
    if (within(code, 0x300, 0x36F) || within(code, 0x200B, 0x200F)) {
        return 0;
    }
    const bool wide = within(code, 0x2E80, 0xA4CF) || within(code, 0xAC00, 0xD7A3) ||
                      within(code, 0xFF01, 0xFF60) || within(code, 0x1F300, 0x1FAFF) ||
                      within(code, 0x20000, 0x3FFFD);
    return wide ? 2 : 1;
}

size_t terminal_width(const char *text)
{
    size_t width = 0;
    while (*text != '\0') {
        uint32_t code = 0;
        const size_t length = decode(text, &code);
        width += columns_of(code);
        text += length > 0 ? length : 1;
    }
    return width;
}
