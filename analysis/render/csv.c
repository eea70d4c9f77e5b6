#include "analysis/render/csv.h"

#include <string.h>

#include "sim/base/text.h"

const char *csv_cell(Arena *arena, const char *text)
{
    const char first = text[strspn(text, " ")];
    const bool formula = first != '\0' && strchr("=+-@\t\r", first) != NULL;
    if (!formula && strpbrk(text, ",;\"\t\r\n") == NULL) {
        return text;
    }
    Text cell = {.arena = arena};
    text_add(&cell, "\"%s", formula ? "'" : "");
    for (const char *at = text; *at != '\0'; at++) {
        text_add_bytes(&cell, at, 1);
        text_add_bytes(&cell, at, *at == '"');
    }
    text_add(&cell, "\"");
    return text_string(&cell);
}
