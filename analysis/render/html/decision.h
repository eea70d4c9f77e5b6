/* The money and the confidence that a page leads with, drawn from all of its results. */
#ifndef ANALYSIS_RENDER_HTML_DECISION_H
#define ANALYSIS_RENDER_HTML_DECISION_H

#include "analysis/render/html/chapter.h"

/* The chapter whose finding is the page's decision: the first that chose a fleet, or the first. */
size_t decision_chapter(Arena *arena, const Chapter *chapters, size_t count);

/* Adds a card for each of the two, and a caution if the results are not about one deployment. */
void html_add_stakes(Html *html, const Chapter *chapters, size_t count, size_t deciding);
/* What sets the other result apart from the one, such as "another GPU"; NULL if nothing does. */
const char *decision_difference(Arena *arena, const Chapter *one, const Chapter *other);

#endif
