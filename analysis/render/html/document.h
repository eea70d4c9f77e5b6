/* Results as one self-contained page: each one's finding, its pictures, its tables, and how to
 * reproduce it. The page loads nothing, and whatever a result holds stays text. */
#ifndef ANALYSIS_RENDER_HTML_DOCUMENT_H
#define ANALYSIS_RENDER_HTML_DOCUMENT_H

#include "analysis/render/page.h"

enum {
    MOST_DOCUMENT_BYTES = 2000000,
    MOST_CHAPTERS = 32
};

typedef struct {
    const char *name; /* of its file; may be empty */
    const cJSON *result;
    const char *options; /* that its command takes */
    void (*render)(Page *page, const cJSON *result);
} Chapter;

/* Whether that command's results make a chapter. */
bool document_takes(const char *command);
/* Of 1 to MOST_CHAPTERS chapters. */
NEVER_NULL const char *document_html(Arena *arena, const Chapter *chapters, size_t count);

#endif
