#include <string.h>

#include "traces/reading/detect.h"
#include "traces/reading/records.h"
#include "traces/text/csv_scan.h"

enum {
    MAX_LINES_ABOVE_HEADER = 50
};

typedef struct {
    size_t cell;
    const Column *column;
} CellColumn;

typedef struct {
    Arena *arena;
    Reader *reader;
    Input *input;
    CsvScanner scanner;
    VECTOR(uint64_t) header; /* the hash of each name */
    VECTOR(CellColumn) wanted;
} CsvRecords;

/* Scans the row at the input, without passing it. `*valid` is false if it is malformed. */
static bool scan_row(CsvRecords *csv, bool *valid, KvsimError *error)
{
    Input *input = csv->input;
    for (;;) {
        *valid = csv_scan(&csv->scanner, input->at, input->end);
        if (csv->scanner.stop != input->end || input->ended) {
            return true;
        }
        if (!input_more(input, error)) {
            return false;
        }
    }
}

static void pass_row(CsvRecords *csv)
{
    csv->input->at = csv->scanner.stop;
    csv->input->line += csv->scanner.lines;
}

/* Whether the row could be shown as a header: data has numbers in it, and may hold secrets. */
static bool is_all_words(const CsvScanner *scanner)
{
    for (size_t i = 0; i < scanner->cells.count; i++) {
        if (scanner->cells.items[i].length > 0 && !is_letter(scanner->cells.items[i].text[0])) {
            return false;
        }
    }
    return true;
}

static bool has_number(const CsvScanner *scanner)
{
    for (size_t i = 0; i < scanner->cells.count; i++) {
        const Value *cell = &scanner->cells.items[i];
        size_t length = 0;
        while (length < cell->length &&
               (is_digit(cell->text[length]) || cell->text[length] == '.')) {
            length++;
        }
        if (length > 0 && length == cell->length) {
            return true;
        }
    }
    return false;
}

/* How much a row looks like the header. */
typedef enum {
    LIKE_DATA,
    LIKE_WORDS,
    LIKE_A_FORMAT,
    LIKE_A_WHOLE_HEADER
} HeaderScore;

typedef struct {
    HeaderScore score;
    int64_t line;
    char separator;
} HeaderCandidate;

static Names names_of_row(Arena *arena, const CsvScanner *scanner)
{
    Names names = {.arena = arena};
    for (size_t i = 0; i < scanner->cells.count; i++) {
        names_add(&names, &scanner->cells.items[i]);
    }
    return names;
}

static HeaderScore score_row(const CsvRecords *csv)
{
    Arena *arena = arena_child(csv->arena);
    const Names names = names_of_row(arena, &csv->scanner);
    const Format *format = detect_format(csv->reader, &names);
    HeaderScore score = is_all_words(&csv->scanner) ? LIKE_WORDS : LIKE_DATA;
    if (format != NULL) {
        score =
            detect_both_lengths(csv->reader, format, &names) ? LIKE_A_WHOLE_HEADER : LIKE_A_FORMAT;
    }
    arena_destroy(arena);
    return score;
}

/* What the rows so far show under one separator. */
typedef struct {
    size_t max_cells;
    int64_t words_line; /* of the last row, if it was all words and the widest yet; otherwise 0 */
} RowsAbove;

/* Unknown words may be keys and prompts. They pass for a header, which messages show, only if they
 * open a table and the next row has a number. So it is that next row which puts them forward. */
static HeaderCandidate judge_row(const CsvRecords *csv, RowsAbove *above)
{
    const CsvScanner *scanner = &csv->scanner;
    const HeaderScore score = score_row(csv);
    const bool widest = scanner->cells.count > above->max_cells;
    const int64_t words_line = above->words_line;
    above->words_line = widest && score == LIKE_WORDS ? csv->input->line : 0;
    above->max_cells = MAX(above->max_cells, scanner->cells.count);
    if (score > LIKE_WORDS) {
        return (HeaderCandidate){score, csv->input->line, scanner->separator};
    }
    const bool under_header = words_line > 0 && !widest && has_number(scanner);
    return (HeaderCandidate){under_header ? LIKE_WORDS : LIKE_DATA, words_line, scanner->separator};
}

/* Tries each separator on each of the first lines. */
static bool look_for_header(CsvRecords *csv, HeaderCandidate *best, KvsimError *error)
{
    static const char separators[] = {',', ';', '\t', '|'};
    RowsAbove above[COUNT_OF(separators)] = {0};
    Input *input = csv->input;
    while (best->score != LIKE_A_WHOLE_HEADER && input->line <= MAX_LINES_ABOVE_HEADER + 1) {
        for (size_t i = 0; i < COUNT_OF(separators); i++) {
            bool valid = false;
            csv->scanner.separator = separators[i];
            if (!scan_row(csv, &valid, error)) {
                return false;
            }
            if (valid && csv->scanner.cells.count > 1) {
                const HeaderCandidate candidate = judge_row(csv, &above[i]);
                *best = candidate.score > best->score ? candidate : *best;
            }
        }
        if (!input_skip_line(input, error)) {
            return false;
        }
    }
    return true;
}

/* Scans the likeliest row and gives its names; none, if no row is likely. */
static bool find_header(CsvRecords *csv, Names *names, KvsimError *error)
{
    Input *input = csv->input;
    HeaderCandidate best = {LIKE_DATA, 1, ','};
    input_set_mark(input);
    bool good = look_for_header(csv, &best, error);
    input_back_to_mark(input);
    while (good && input->line < best.line) {
        good = input_skip_line(input, error);
    }
    bool valid = false;
    csv->reader->line = best.line;
    csv->scanner.separator = best.separator;
    if (!good || !scan_row(csv, &valid, error)) {
        return false;
    }
    *names = best.score != LIKE_DATA ? names_of_row(csv->arena, &csv->scanner) : *names;
    return true;
}

static bool is_spelt_as(const Value *cell, const Column *column)
{
    return cell->length == strlen(column->name) &&
           memcmp(cell->text, column->name, cell->length) == 0;
}

/* Of two cells that match one column, such as "id" and "_id", only one may be spelt just so. */
static bool want_cell(CsvRecords *csv, size_t cell, const Column *column, KvsimError *error)
{
    const Value *cells = csv->scanner.cells.items;
    for (size_t i = 0; i < csv->wanted.count; i++) {
        CellColumn *earlier = &csv->wanted.items[i];
        if (earlier->column == column) {
            const size_t other = earlier->cell;
            const bool exact = is_spelt_as(&cells[cell], column);
            earlier->cell = exact ? cell : other;
            return exact != is_spelt_as(&cells[other], column) ||
                   FAIL(error, "line %lld: columns %zu and %zu are both named %s; rename one",
                        (long long)csv->reader->line, other + 1, cell + 1, column->name);
        }
    }
    VECTOR_PUSH(csv->arena, &csv->wanted, (CellColumn){cell, column});
    return true;
}

/* Every column that the user named must be there, and one for each length. */
static bool check_header(const CsvRecords *csv, const Names *names, KvsimError *error)
{
    const Columns *columns = &csv->reader->columns;
    uint64_t found = 0;
    for (size_t i = 0; i < csv->wanted.count; i++) {
        found |= FIELD_BIT(csv->wanted.items[i].column->field);
    }
    for (size_t i = 0; i < columns->all.count; i++) {
        const Column *column = &columns->all.items[i];
        const bool needed = i < columns->user_count || column->field == FIELD_PROMPT ||
                            column->field == FIELD_OUTPUT || column->field >= FIELD_FILTER;
        if (needed && !(found & FIELD_BIT(column->field))) {
            return FAIL(error, "line %lld: there is no column %s (the header has %s)%s",
                        (long long)csv->reader->line, column->name, text_string(&names->listed),
                        column->field < FIELD_FILTER ? "; --columns names others" : " for --where");
        }
    }
    return true;
}

static bool read_header(CsvRecords *csv, const char *path, KvsimError *error)
{
    Reader *reader = csv->reader;
    Names names = {.arena = csv->arena};
    if (!find_header(csv, &names, error) || !detect_and_begin(reader, &names, path, error)) {
        return false;
    }
    if (reader->format->expand != NULL && !reader->format->may_be_csv) {
        return FAIL(error, "line %lld: the %s format is JSON, and this is not",
                    (long long)reader->line, reader->format->info.name);
    }
    for (size_t cell = 0; cell < csv->scanner.cells.count; cell++) {
        const uint64_t hash = name_hash_of(0, &csv->scanner.cells.items[cell], &reader->text);
        VECTOR_PUSH(csv->arena, &csv->header, hash);
        uint64_t slot = hash;
        for (const Column *column = NULL;
             (column = columns_find(&reader->columns, hash, &slot)) != NULL;) {
            if (!want_cell(csv, cell, column, error)) {
                return false;
            }
        }
    }
    reader->numbers.separator = csv->scanner.separator;
    pass_row(csv);
    return check_header(csv, &names, error);
}

/* Files that were joined end to end repeat their header. The first cell may have a byte order mark.
 */
static bool repeats_header(CsvRecords *csv)
{
    const CsvScanner *scanner = &csv->scanner;
    bool same = scanner->cells.count == csv->header.count;
    for (size_t i = scanner->cells.count - 1; same && i > 0; i--) {
        same =
            !is_digit(scanner->cells.items[i].text[0]) &&
            name_hash_of(0, &scanner->cells.items[i], &csv->reader->text) == csv->header.items[i];
    }
    return same;
}

static bool is_comment(const Value *first_cell)
{
    const char *text = first_cell->text;
    return first_cell->length >= 2 &&
           ((text[0] == '#' && text[1] == ' ') || strncmp(text, "```", 3) == 0);
}

/* A spreadsheet's last row, whose sums would pass for a request if its label is in no field. */
static bool is_totals_row(const CsvRecords *csv)
{
    const Input *input = csv->input;
    const Value *label = csv->scanner.cells.items;
    return input->ended &&
           (value_is(label, "total") || value_is(label, "totals") ||
            value_is(label, "grand total")) &&
           input->at + strspn(input->at, ",;| \t\r\n") == input->end;
}

static bool skip_row(CsvRecords *csv, const char *problem, KvsimError *error)
{
    csv->reader->next_id++;
    error_set(error, KVSIM_BAD_INPUT, "line %lld: %s", (long long)csv->reader->line, problem);
    return reader_skip_bad_row(csv->reader, error);
}

static bool take_row(CsvRecords *csv, KvsimError *error)
{
    Reader *reader = csv->reader;
    const Value *cells = csv->scanner.cells.items;
    const size_t count = csv->scanner.cells.count;
    if (count == 0 || (count == 1 && is_comment(cells)) || repeats_header(csv)) {
        return true;
    }
    if (count > csv->header.count) {
        return skip_row(csv,
                        "it has more cells than the header; put quotes around a value that "
                        "holds the separator",
                        error);
    }
    if (is_totals_row(csv)) {
        return skip_row(csv, "this is a row of totals, not a request", error);
    }
    unbind_all(&reader->bindings);
    for (size_t i = 0; i < csv->wanted.count; i++) {
        const CellColumn *wanted = &csv->wanted.items[i];
        if (wanted->cell < csv->scanner.written_cells) {
            bind_column(&reader->bindings, wanted->column, &cells[wanted->cell]);
        }
    }
    return reader_emit(reader, error);
}

bool records_read_csv(Arena *arena, Reader *reader, Input *input, const char *path,
                      KvsimError *error)
{
    CsvRecords csv = {
        .arena = arena, .reader = reader, .input = input, .scanner = {.arena = arena}};
    bool good = read_header(&csv, path, error);
    while (good && (input->at != input->end || !input->ended)) {
        bool valid = false;
        reader->line = input->line;
        if (!scan_row(&csv, &valid, error)) {
            return false;
        }
        if (valid) {
            pass_row(&csv);
            good = take_row(&csv, error);
        } else {
            good = skip_row(&csv, csv.scanner.problem, error) && input_skip_line(input, error);
        }
    }
    return good;
}
