/* Results as one self-contained page. It leads with the decision, the money and the confidence,
 * then gives each result's evidence, and ends with the tables and commands. The page loads nothing,
 * and whatever a result holds stays text. */
#ifndef ANALYSIS_RENDER_HTML_DOCUMENT_H
#define ANALYSIS_RENDER_HTML_DOCUMENT_H

#include "analysis/render/html/chapter.h"

enum {
    MAX_DOCUMENT_BYTES = 2000000,
    MAX_CHAPTERS = 32
};

/* Of 1 to MAX_CHAPTERS chapters. */
NEVER_NULL const char *document_html(Arena *arena, const Chapter *chapters, size_t count);

#endif
