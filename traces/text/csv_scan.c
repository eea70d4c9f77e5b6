#include "traces/text/csv_scan.h"

#include <string.h>

static const char *fail(CsvScanner *scanner, const char *at, const char *problem)
{
    scanner->stop = at;
    scanner->problem = problem;
    return NULL;
}

static inline bool is_padding(char letter, char separator)
{
    return letter <= ' ' && (letter == ' ' || (letter == '\t' && separator != '\t'));
}

static inline bool ends_cell(const char *at, const char *end, char separator)
{
    return *at == separator || *at == '\n' || *at == '\r' || at == end;
}

static const char *scan_quoted(CsvScanner *scanner, const char *at, const char *end, Value *cell)
{
    cell->text = ++at;
    for (; *at != '"' || at[1] == '"'; at++) {
        if (at == end) {
            return fail(scanner, at, "a quote is never closed");
        }
        scanner->lines += *at == '\n';
        cell->escaped |= *at == '"';
        at += *at == '"';
    }
    cell->length = (size_t)(at++ - cell->text);
    while (is_padding(*at, scanner->separator)) {
        at++;
    }
    return ends_cell(at, end, scanner->separator)
               ? at
               : fail(scanner, at, "text follows a closing quote; write a quote inside as \"\"");
}

/* Passes bytes that cannot end a cell, eight at a time where that many are left. Each test flags
 * the lowest byte that passes it, and perhaps some above that. */
static inline const char *skip_text(const char *at, const char *end, char separator)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (uint64_t word = 0; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        const uint64_t differs = word ^ ones * (unsigned char)separator;
        const uint64_t separators = (differs - ones) & ~differs;
        const uint64_t controls = (word - ones * ('\r' + 1)) & ~word;
        const uint64_t found = (separators | controls) & ones << 7;
        if (found != 0) {
            return at + __builtin_ctzll(found) / 8;
        }
    }
#endif
    return at;
}

static inline const char *scan_plain(const char *at, const char *end, char separator, Value *cell)
{
    cell->text = at;
    at = skip_text(at, end, separator);
    while (!ends_cell(at, end, separator)) {
        at++;
    }
    const char *last = at;
    while (last > cell->text && is_padding(last[-1], separator)) {
        last--;
    }
    cell->length = (size_t)(last - cell->text);
    return at;
}

bool csv_scan(CsvScanner *scanner, const char *text, const char *end)
{
    const char separator = scanner->separator;
    const char *at = text;
    scanner->cells.count = 0;
    scanner->lines = 0;
    for (size_t count = 1;; count++, at++) {
        if (count > CSV_MAX_COLUMNS) {
            return fail(scanner, at, "it has more than the limit of 65,536 columns") != NULL;
        }
        while (is_padding(*at, separator)) {
            at++;
        }
        if (count > scanner->cells.capacity) {
            VECTOR_RESERVE(scanner->arena, &scanner->cells, count);
        }
        Value *cell = &scanner->cells.items[count - 1];
        *cell = (Value){.kind = VALUE_CELL};
        at =
            *at == '"' ? scan_quoted(scanner, at, end, cell) : scan_plain(at, end, separator, cell);
        if (at == NULL) {
            return false;
        }
        scanner->cells.count = cell->length > 0 ? count : scanner->cells.count;
        if (*at != separator) {
            scanner->written_cells = count;
            break;
        }
    }
    scanner->lines += at != end;
    scanner->stop = at + (at != end) + (at[0] == '\r' && at[1] == '\n');
    return true;
}
