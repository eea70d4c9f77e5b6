/* Results as one self-contained page: each one's finding, its charts, its tables, and how to
 * reproduce it. The page loads nothing, and whatever a result holds stays text. */
#ifndef ANALYSIS_RENDER_HTML_DOCUMENT_H
#define ANALYSIS_RENDER_HTML_DOCUMENT_H

#include "analysis/render/html/markup.h"

enum {
    MAX_DOCUMENT_BYTES = 2000000,
    MAX_CHAPTERS = 32
};

typedef struct {
    const char *name; /* of its file; may be empty */
    const cJSON *result;
    const char *options; /* that its command takes */
    void (*render)(Page *page, const cJSON *result);
    void (*charts)(Html *html, const cJSON *result);
    TableCell (*lead)(Arena *arena, const cJSON *result); /* NULL where the text opens with it */
} Chapter;

/* Of 1 to MAX_CHAPTERS chapters. */
NEVER_NULL const char *document_html(Arena *arena, const Chapter *chapters, size_t count);

#endif
