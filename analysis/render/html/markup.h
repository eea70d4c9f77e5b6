/* Writing a page of HTML. Text from a result goes in only through html_escaped(), and the page
 * keeps to its size by leaving out whole blocks. */
#ifndef ANALYSIS_RENDER_HTML_MARKUP_H
#define ANALYSIS_RENDER_HTML_MARKUP_H

#include "analysis/render/page.h"

enum {
    COLOURS = 8 /* c0 to c7 in the style sheet */
};

typedef struct {
    Arena *arena;
    Text text;
    size_t limit;  /* that the text's blocks keep within */
    bool abridged; /* something was left out */
    size_t section_start, section_body;
    PageOutline outline; /* what the terminal would show of the result in hand */
    VECTOR(const char *) policies;
} Html;

/* The format is markup, and so are its arguments. */
void html_add(Html *html, const char *format, ...) PRINTF_LIKE(2, 3);
/* As an element's text, or in an attribute between either kind of quote. */
NEVER_NULL const char *html_escaped(const Html *html, const char *text);

/* Ends a block that began when the text was `start` long: takes it back if it does not fit. */
bool html_keep(Html *html, size_t start);

/* A section that gains no block is taken back. `layout` is a class. */
void html_open_section(Html *html, const char *heading, const char *layout);
void html_close_section(Html *html);

/* A look is a class of the style sheet. A policy has one colour throughout the page. */
NEVER_NULL const char *colour_look(const Html *html, size_t colour);
NEVER_NULL const char *policy_look(Html *html, const char *policy);
NEVER_NULL const char *html_style_class(Style style);

/* Lays out what is left of the outline. */
void html_add_outline(Html *html);
/* Lays out the outline's first table now, and not with the rest. */
void html_add_first_table(Html *html);

#endif
