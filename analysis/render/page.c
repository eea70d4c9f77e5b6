#include "analysis/render/page.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    GUTTER = 2,
    MIN_WRAPPED_COLUMNS = 30
};

struct Table {
    Page *page;
    VECTOR(TableRow) rows;
    VECTOR(size_t) widths;
    uint64_t left_aligned; /* a bit for each column */
};

static PRINTF_LIKE(2, 0) const char *safe_format(Arena *arena, const char *format, va_list values)
{
    Text text = {.arena = arena};
    text_add_list(&text, format, values);
    return terminal_safe(arena, text_string(&text));
}

static void add_text(Page *page, const char *text)
{
    text_add_bytes(&page->text, text, strlen(text));
}

static void add_spaces(Page *page, size_t count)
{
    static const char spaces[] = "                                ";
    while (count > 0) {
        const size_t length = MIN(count, strlen(spaces));
        text_add_bytes(&page->text, spaces, length);
        count -= length;
    }
}

static void start_style(Page *page, Style style)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_GOOD] = "32", [STYLE_WARNING] = "33", [STYLE_BAD] = "31"};
    if (page->colour && style != STYLE_PLAIN) {
        text_add(&page->text, "\x1b[%sm", codes[style]);
    }
}

static void end_style(Page *page, Style style)
{
    if (page->colour && style != STYLE_PLAIN) {
        text_add(&page->text, "\x1b[0m");
    }
}

static void end_line(Page *page)
{
    Text *text = &page->text;
    while (text->length > 0 && text->bytes[text->length - 1] == ' ') {
        text->length--;
    }
    add_text(page, "\n");
}

/* Goes on from column `indent`, where each further line starts too. A word is never broken:
 * one that is too long starts further left. */
static void add_wrapped(Page *page, size_t indent, Style style, const char *text)
{
    size_t count = 0;
    char **words = text_split(page->arena, text, ' ', &count);
    size_t column = indent;
    start_style(page, style);
    for (size_t i = 0; i < count; i++) {
        const size_t width = terminal_width(words[i]);
        if (i > 0 && column + 1 + width > PAGE_COLUMNS) {
            end_line(page);
            column = MIN(indent, PAGE_COLUMNS - MIN(width, PAGE_COLUMNS));
            add_spaces(page, column);
        } else if (i > 0) {
            add_spaces(page, 1);
            column++;
        }
        add_text(page, words[i]);
        column += width;
    }
    end_style(page, style);
    end_line(page);
}

static void add_label(Page *page, size_t indent, const char *label)
{
    size_t column = terminal_width(label);
    add_text(page, label);
    if (column > 0 && column >= indent) {
        end_line(page);
        column = 0;
    }
    add_spaces(page, indent - column);
}

static void add_prose(Page *page, size_t indent, const char *label, Style style, const char *text)
{
    if (page->outline != NULL) {
        VECTOR_PUSH(page->arena, page->outline,
                    (PageBlock){.label = label, .prose = {.text = text, .style = style}});
        return;
    }
    if (label != NULL) {
        add_label(page, indent, label);
    }
    add_wrapped(page, indent, style, text);
}

void page_line(Page *page, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_prose(page, 0, NULL, STYLE_PLAIN, safe_format(page->arena, format, values));
    va_end(values);
}

void page_styled(Page *page, Style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_prose(page, 0, NULL, style, safe_format(page->arena, format, values));
    va_end(values);
}

void page_item(Page *page, size_t indent, const char *label, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_prose(page, indent, terminal_safe(page->arena, label), STYLE_PLAIN,
              safe_format(page->arena, format, values));
    va_end(values);
}

/* The length of the text up to its next flag outside quotes. */
static size_t flag_length(const char *text)
{
    bool is_quoted = false;
    size_t length = 1;
    for (; text[length] != '\0' && (is_quoted || !text_starts_with(text + length, " --"));
         length++) {
        is_quoted ^= text[length] == '\'';
    }
    return length;
}

void page_command(Page *page, const char *commands)
{
    size_t count = 0;
    char **lines = text_split(page->arena, commands, '\n', &count);
    for (size_t i = 0; i < count; i++) {
        const char *rest = terminal_safe(page->arena, lines[i]);
        if (page->outline != NULL) {
            VECTOR_PUSH(page->arena, page->outline,
                        (PageBlock){.prose = {.text = rest}, .is_command = true});
            continue;
        }
        size_t column = 2;
        add_spaces(page, column);
        for (size_t length = 0; *rest != '\0'; rest += length) {
            length = flag_length(rest);
            if (*rest == ' ' && column + length + 2 > PAGE_COLUMNS) {
                add_text(page, " \\");
                end_line(page);
                add_spaces(page, column = 3);
            }
            add_text(page, text_copy(page->arena, rest, length));
            column += length;
        }
        end_line(page);
    }
}

void page_gap(Page *page)
{
    const Text *text = &page->text;
    if (text->length >= 2 && text->bytes[text->length - 2] != '\n') {
        end_line(page);
    }
}

void page_notes(Page *page, const cJSON *result)
{
    const cJSON *notes = json_at(result, "notes");
    const cJSON *note = NULL;
    cJSON_ArrayForEach (note, notes) {
        if (note == notes->child) {
            page_gap(page);
        }
        if (cJSON_IsString(note)) {
            page_item(page, strlen("Note: "), "Note:", "%s", note->valuestring);
        }
    }
}

Table *table_create(Page *page)
{
    Table *table = ARENA_NEW(page->arena, Table);
    *table = (Table){.page = page, .left_aligned = 1};
    return table;
}

void table_align_left(Table *table, size_t column)
{
    table->left_aligned |= column < MAX_ALIGNED_COLUMNS ? UINT64_C(1) << column : 0;
}

static void add_cell(Table *table, const char *text)
{
    Arena *arena = table->page->arena;
    TableRow *row = &table->rows.items[table->rows.count - 1];
    if (row->count == table->widths.count) {
        VECTOR_PUSH(arena, &table->widths, 0);
    }
    size_t *width = &table->widths.items[row->count];
    *width = MAX(*width, terminal_width(text));
    VECTOR_PUSH(
        arena, row,
        (TableCell){.text = text, .style = table->rows.count == 1 ? STYLE_BOLD : STYLE_PLAIN});
}

void table_row(Table *table, const char *format, ...)
{
    VECTOR_PUSH(table->page->arena, &table->rows, (TableRow){0});
    va_list values;
    va_start(values, format);
    add_cell(table, safe_format(table->page->arena, format, values));
    va_end(values);
}

void table_cell(Table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_cell(table, safe_format(table->page->arena, format, values));
    va_end(values);
}

void table_style(Table *table, Style style)
{
    const TableRow *row = &table->rows.items[table->rows.count - 1];
    row->items[row->count - 1].style = style;
}

void table_aside(Table *table, Style style, const char *text)
{
    const TableRow *row = &table->rows.items[table->rows.count - 1];
    row->items[row->count - 1].aside = text;
    row->items[row->count - 1].aside_style = style;
}

/* A last column of prose wraps, where there is room for that. */
static bool wraps(const Table *table, size_t column, size_t start)
{
    return column + 1 == table->widths.count && column_is_left(table->left_aligned, column) &&
           start + MIN_WRAPPED_COLUMNS <= PAGE_COLUMNS;
}

static void print_cell(const Table *table, const TableRow *row, size_t column)
{
    const TableCell cell = column < row->count ? row->items[column] : (TableCell){.text = ""};
    const size_t padding = table->widths.items[column] - terminal_width(cell.text);
    const bool left = column_is_left(table->left_aligned, column);
    add_spaces(table->page, left ? 0 : padding);
    start_style(table->page, cell.style);
    add_text(table->page, cell.text);
    end_style(table->page, cell.style);
    add_spaces(table->page, (left ? padding : 0) + GUTTER);
}

/* Prints the row's first cell, and those from `first` up to `end`. */
static void print_row(const Table *table, const TableRow *row, size_t first, size_t end)
{
    print_cell(table, row, 0);
    size_t start = table->widths.items[0] + GUTTER;
    for (size_t column = first; column < MIN(end, row->count); column++) {
        if (wraps(table, column, start)) {
            add_wrapped(table->page, start, row->items[column].style, row->items[column].text);
            return;
        }
        print_cell(table, row, column);
        start += table->widths.items[column] + GUTTER;
    }
    end_line(table->page);
}

static size_t end_of_fitting_columns(const Table *table, size_t first)
{
    size_t start = table->widths.items[0] + GUTTER;
    size_t end = first;
    while (end < table->widths.count && (end == first || wraps(table, end, start) ||
                                         start + table->widths.items[end] <= PAGE_COLUMNS)) {
        start += table->widths.items[end++] + GUTTER;
    }
    return end;
}

void table_finish(Table *table)
{
    if (table->page->outline != NULL && table->rows.count > 0) {
        VECTOR_PUSH(table->page->arena, table->page->outline,
                    (PageBlock){.rows = table->rows.items,
                                .row_count = table->rows.count,
                                .left_aligned = table->left_aligned});
        return;
    }
    for (size_t first = 1; table->rows.count > 0;) {
        const size_t end = end_of_fitting_columns(table, first);
        for (size_t i = 0; i < table->rows.count; i++) {
            print_row(table, &table->rows.items[i], first, end);
        }
        if (end >= table->widths.count) {
            return;
        }
        page_gap(table->page);
        first = end;
    }
}
