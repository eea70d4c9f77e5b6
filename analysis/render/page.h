/* Text for a terminal: wrapped paragraphs and aligned tables, within 100 columns. Whatever goes in
 * stays text: control characters and bytes that are not UTF-8 are shown as escapes. */
#ifndef ANALYSIS_RENDER_PAGE_H
#define ANALYSIS_RENDER_PAGE_H

#include "sim/base/json.h"
#include "sim/base/text.h"
#include "sim/base/vector.h"

enum {
    PAGE_COLUMNS = 100
};

typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD
} Style;

typedef struct {
    const char *text;
    Style style;
    const char *aside; /* a remark that only an outline has room for; may be NULL */
    Style aside_style;
} TableCell;

typedef VECTOR(TableCell) TableRow;

/* A paragraph, an item if it has a label, or a table if it has rows. */
typedef struct {
    const char *label;
    TableCell prose;
    bool is_command;
    const TableRow *rows;
    size_t row_count;
    uint64_t left_aligned; /* a bit for each column */
} PageBlock;

typedef VECTOR(PageBlock) PageOutline;

enum {
    MAX_ALIGNED_COLUMNS = 64
};

static inline bool column_is_left(uint64_t left_aligned, size_t column)
{
    return column < MAX_ALIGNED_COLUMNS && (left_aligned >> column & 1) != 0;
}

typedef struct {
    Arena *arena;
    Text text;
    bool colour;
    PageOutline *outline; /* if set, it takes the passages in place of `text`, for another layout */
} Page;

static inline Page page_of(Arena *arena, bool colour)
{
    return (Page){.arena = arena, .text = {.arena = arena}, .colour = colour};
}

/* A paragraph, wrapped at spaces. */
void page_line(Page *page, const char *format, ...) PRINTF_LIKE(2, 3);
void page_styled(Page *page, Style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* A label, and a paragraph that hangs beside it at column `indent`. */
void page_item(Page *page, size_t indent, const char *label, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Shell commands, one to a line, continued with backslashes before their flags. */
void page_command(Page *page, const char *commands);
/* One empty line, unless the page is empty or already ends in one. */
void page_gap(Page *page);
/* The result's "notes", if it has any. */
void page_notes(Page *page, const cJSON *result);

/* A table whose first row is its heading. Its first column is aligned left and the others right.
 * Columns that do not fit continue below, beside the first one again. */
typedef struct Table Table;

NEVER_NULL Table *table_create(Page *page);
void table_align_left(Table *table, size_t column);
/* Starts a row with its first cell. */
void table_row(Table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_cell(Table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* Styles the cell that was added last. */
void table_style(Table *table, Style style);
/* Gives the cell that was added last its aside. */
void table_aside(Table *table, Style style, const char *text);
/* Adds the table to its page. */
void table_finish(Table *table);

/* The text with its control characters escaped, for output that bypasses a page. */
NEVER_NULL const char *terminal_safe(Arena *arena, const char *text);
/* The columns that safe text takes. */
size_t terminal_width(const char *text);

#endif
