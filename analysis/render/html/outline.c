/* A terminal's paragraphs and tables as HTML, so that each study words its result once. Declared in
 * markup.h. */
#include <string.h>

#include "analysis/render/html/markup.h"
#include "sim/base/numbers.h"

enum {
    MAX_ROWS = 500
};

static bool has_asides(const PageBlock *table, size_t column)
{
    for (size_t row = 0; row < MIN(table->row_count, MAX_ROWS); row++) {
        if (column < table->rows[row].count && table->rows[row].items[column].aside != NULL) {
            return true;
        }
    }
    return false;
}

/* In a column with asides every cell has room for one, so that the figures line up. */
static void add_cell(Html *html, const PageBlock *table, size_t row, size_t column)
{
    const TableCell *cell = &table->rows[row].items[column];
    const bool is_left = column_is_left(table->left_aligned, column);
    const size_t spaces = strspn(cell->text, " ");
    const char *tag = row == 0 ? "th" : "td";
    html_add(html, "<%s class=\"%s%s%s\">%s", tag, html_style_class(cell->style),
             is_left ? " left" : "", is_left && spaces > 0 ? " under" : "",
             html_escaped(html, cell->text + spaces));
    if (cell->aside != NULL || has_asides(table, column)) {
        html_add(html, " <small class=\"%s\">%s</small>", html_style_class(cell->aside_style),
                 cell->aside != NULL ? html_escaped(html, cell->aside) : "");
    }
    html_add(html, "</%s>", tag);
}

static bool add_row(Html *html, const PageBlock *table, size_t row)
{
    const size_t start = html->text.length;
    html_add(html, row == 0 ? "<div class=\"table\"><table><thead><tr>" : "<tr>");
    for (size_t column = 0; column < table->rows[row].count; column++) {
        add_cell(html, table, row, column);
    }
    html_add(html, row == 0 ? "</tr></thead><tbody>\n" : "</tr>\n");
    return html_keep(html, start);
}

static void add_table(Html *html, const PageBlock *table)
{
    size_t rows = 0;
    while (rows < table->row_count && rows <= MAX_ROWS && add_row(html, table, rows)) {
        rows++;
    }
    html->abridged |= rows < table->row_count;
    if (rows > 0) {
        html_add(html, "</tbody></table></div>\n");
    }
}

static void add_prose(Html *html, const PageBlock *passage)
{
    const size_t start = html->text.length;
    const char *text = html_escaped(html, passage->prose.text);
    if (passage->is_command) {
        html_add(html, "<pre class=\"command\">%s</pre>\n", text);
    } else if (passage->label != NULL) {
        html_add(html, "<p class=\"item\"><span>%s</span><span>%s</span></p>\n",
                 html_escaped(html, passage->label), text);
    } else if (*text != '\0') {
        html_add(html, "<p class=\"%s\">%s</p>\n", html_style_class(passage->prose.style), text);
    }
    html_keep(html, start);
}

void html_add_outline(Html *html)
{
    for (size_t i = 0; i < html->outline.count; i++) {
        const PageBlock *passage = &html->outline.items[i];
        if (passage->row_count > 0) {
            add_table(html, passage);
        } else if (passage->prose.text != NULL) {
            add_prose(html, passage);
        }
    }
}

void html_add_first_table(Html *html)
{
    for (size_t i = 0; i < html->outline.count; i++) {
        if (html->outline.items[i].row_count > 0) {
            /* A paragraph just above it explains it. */
            PageBlock *caption = &html->outline.items[i - (i > 0)];
            if (caption->label == NULL && caption->prose.text != NULL) {
                add_prose(html, caption);
                *caption = (PageBlock){0};
            }
            add_table(html, &html->outline.items[i]);
            html->outline.items[i] = (PageBlock){0};
            return;
        }
    }
}
