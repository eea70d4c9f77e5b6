/* The scanners under the trace readers, each on the whole input: JSON against cJSON, numbers
 * against strtod(), dates and CSV. */
#include <math.h>
#include <string.h>

#include "sim/base/json.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/json_agreement.h"
#include "traces/text/csv_scan.h"
#include "traces/text/date.h"
#include "traces/text/number.h"

static void check_json(Arena *arena, const char *text, size_t length)
{
    JsonScanner scanner = {.arena = arena};
    const Value *value = json_scan(&scanner, text, text + length);
    REQUIRE(scanner.stop >= text && scanner.stop <= text + length);
    cJSON *document = NULL;
    KvsimError error;
    /* cJSON ends a string at a NUL, and reads a faulty \u as one. */
    if (value != NULL && scanner.stop == text + length && strlen(text) == length &&
        json_parse(arena, "input", text, length, &document, &error)) {
        REQUIRE(json_agrees(arena, value, document) || strstr(text, "\\u") != NULL);
    }
}

static void check_number(const char *text, size_t length)
{
    const Value value = {.kind = VALUE_CELL, .text = text, .length = length};
    for (int i = 0; i < 4; i++) {
        NumberStyle style = {.separator = i < 2 ? ',' : ';'};
        Decimal decimal;
        int64_t scaled = 0;
        char *end = NULL;
        const double expected = strtod(text, &end) * 1e9;
        if (number_parse(&value, i % 2 == 1, &style, &decimal) &&
            decimal_scale(decimal, NS_PER_S, &scaled) && i < 2 && end == text + length) {
            REQUIRE(fabs((double)scaled - expected) <= 0.501 + fabs(expected) * 1e-14);
            REQUIRE(!decimal_is_whole(decimal) || scaled % NS_PER_S == 0);
        }
    }
}

static void check_csv(Arena *arena, const char *text, size_t length)
{
    CsvScanner scanner = {.arena = arena, .separator = length % 2 == 0 ? ',' : '\t'};
    for (const char *at = text; at < text + length && csv_scan(&scanner, at, text + length);
         at = scanner.stop) {
        REQUIRE(scanner.stop > at && scanner.stop <= text + length);
        for (size_t i = 0; i < scanner.cells.count; i++) {
            REQUIRE(strpbrk(value_printable(arena, &scanner.cells.items[i], 20), "\033\n") == NULL);
        }
    }
}

/* Dates between bars, which must read the same with a memo as without. */
static void check_dates(Arena *arena, const char *text)
{
    size_t count = 0;
    char **dates = text_split(arena, text, '|', &count);
    DateMemo memo = {0};
    for (size_t i = 0; i < count; i++) {
        DateReadings plain;
        DateReadings quick;
        const bool good = date_parse(dates[i], strlen(dates[i]), &plain);
        REQUIRE(good == date_parse_next(&memo, dates[i], strlen(dates[i]), &quick));
        REQUIRE(!good || memcmp(&plain, &quick, sizeof plain) == 0);
    }
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    check_dates(arena, text);
    check_json(arena, text, length);
    check_number(text, length);
    check_csv(arena, text, length);
}
