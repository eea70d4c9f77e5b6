/* The scanners under the readers: JSON, numbers and dates. */
#include "sim/base/random.h"
#include "tests/support/json_agreement.h"
#include "tests/support/testing.h"
#include "traces/text/date.h"
#include "traces/text/number.h"

static void add_random_json(Text *text, gsl_rng *random, int depth)
{
    static const char *const scalars[] = {"null",
                                          "true",
                                          "false",
                                          "0",
                                          "7",
                                          "123456789",
                                          "-4",
                                          "1.5e3",
                                          "2E-2",
                                          "\"\"",
                                          "\"a b]\"",
                                          "\"\\\"\\\\\\n\\/\"",
                                          "\"\\u00e9\\ud83d\\ude00\"",
                                          "\"\xc3\xa9\"",
                                          "[1, 2,3]",
                                          "[4,5.5]"};
    static const char *const spaces[] = {"", "", " ", "\n  ", "\t", "\r\n"};
    const unsigned long kind = gsl_rng_uniform_int(random, depth < 4 ? 4 : 2);
    if (kind < 2) {
        text_add(text, "%s", scalars[gsl_rng_uniform_int(random, COUNT_OF(scalars))]);
        return;
    }
    text_add(text, "%c", kind == 2 ? '[' : '{');
    for (unsigned long left = gsl_rng_uniform_int(random, 5); left > 0; left--) {
        const char *space = spaces[gsl_rng_uniform_int(random, COUNT_OF(spaces))];
        text_add(text, "%s", space);
        if (kind == 3) {
            text_add(text, "\"k\\t%lu\"%s:%s", left, space, space);
        }
        add_random_json(text, random, depth + 1);
        text_add(text, "%s%s", space, left > 1 ? "," : "");
    }
    text_add(text, "%c", kind == 2 ? ']' : '}');
}

static void json_scanner_agrees_with_cjson_and_knows_when_it_is_cut_off(void **state)
{
    gsl_rng *random = random_stream(*state, 1, "json", 0);
    JsonScanner scanner = {.arena = *state};
    for (int i = 0; i < 1000; i++) {
        Text text = {.arena = *state};
        text_add(&text, "{\"row\":");
        add_random_json(&text, random, 0);
        text_add(&text, "}");
        cJSON *document = NULL;
        KvsimError error;
        assert_ok(json_parse(*state, "row", text.bytes, text.length, &document, &error), &error);
        const Value *value = json_scan(&scanner, text.bytes, text.bytes + text.length);
        assert_non_null(value);
        assert_true(json_agrees(*state, value, document));

        const size_t cut = gsl_rng_uniform_int(random, text.length);
        text.bytes[cut] = '\0';
        assert_null(json_scan(&scanner, text.bytes, text.bytes + cut));
        assert_ptr_equal(scanner.stop, text.bytes + cut);
    }
}

static int64_t nanoseconds_of(const char *text, char separator)
{
    const Value value = {.kind = VALUE_CELL, .text = text, .length = strlen(text)};
    Decimal decimal;
    int64_t scaled = 0;
    return number_parse(&value, false, &(NumberStyle){.separator = separator}, &decimal) &&
                   decimal_scale(decimal, NS_PER_S, &scaled)
               ? scaled
               : -1;
}

static void numbers_are_exact_to_the_nanosecond(void **state)
{
    (void)state;
    assert_int_equal(nanoseconds_of("1768918269.342362113", ','), INT64_C(1768918269342362113));
    assert_int_equal(nanoseconds_of("0.30000000000000004440892098500626", ','), 300000000);
    assert_int_equal(nanoseconds_of("0.0000000015", ','), 2);
    assert_int_equal(nanoseconds_of("2.1e-05", ','), 21000);
    assert_int_equal(nanoseconds_of("+1.2E3", ','), 1200 * NS_PER_S);
    assert_int_equal(nanoseconds_of("1e-999999", ','), 0);
    assert_int_equal(nanoseconds_of(".5", ','), 500000000);
    const char *const spellings[] = {"1234,5",  "1.234,5", "1,234.5",
                                     "1 234,5", "1'234.5", "1\302\240234,5"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_int_equal(nanoseconds_of(spellings[i], ';'), 1234500000000);
    }
    const char *const others[] = {"",       ".",       "e3",   "1e",  "1e99", "12 34",
                                  "1,23,4", "1.234.5", "0x10", "nan", "5 s"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_int_equal(nanoseconds_of(others[i], ';'), -1);
    }
}

static void every_spelling_of_a_date_is_the_same_instant(void **state)
{
    (void)state;
    /* 2024-01-01 is 1,704,067,200, and 31 + 29 + 31 + 30 + 12 days follow it. */
    const int64_t expected_ns = (1704067200 + 133 * 86400 + 13 * 3600 + 5 * 60) * NS_PER_S;
    const char *const spellings[] = {
        "2024-05-13T13:05:00Z",
        "2024-05-13 13:05:00.0000000",
        "2024-05-13T18:35:00+05:30",
        "2024-05-13T18:35:00.000+05:30",
        "2024-05-13T18:35:00+0530",
        "2024-05-13 08:05:00-05",
        "2024/05/13 13:05",
        "20240513T130500Z",
        "13.05.2024 13:05:00,0",
        "13 May 2024 13:05:00 UTC",
        "Mon, 13 May 2024 09:05:00 EDT",
        "May 13, 2024, 1:05 PM",
        "May 13, 2024 @ 13:05:00",
        "May 13, 2024 @ 13:05:00.000",
        "13/May/2024:13:05:00 +0000",
        "2024-05-13 21:05:00 +0800 CST",
        "13-May-24 13:05",
        "May 13, 2024, 1:05\342\200\257PM",
        "Mon May 13 13:05:00 2024",
        "Mon May 13 09:05:00 EDT 2024",
        "Mon May 13 15:05:00 +0200 2024",
        "Mon May 13 2024 15:05:00 GMT+0200 (Central European Summer Time)",
        "2024-05-13T15:05:00+02:00[Europe/Berlin]",
        "2024-05-14T00:05:00+11:00"};
    DateMemo memo = {0};
    DateReadings date;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_true(date_parse_next(&memo, spellings[i], strlen(spellings[i]), &date));
        assert_int_equal(date.day_first_ns, expected_ns);
        assert_int_equal(date.month_first_ns, expected_ns);
    }
    const char *const others[] = {
        "2023-02-29",           "2024-13-01",    "2024-05-13 24:00", "1969-12-31",
        "2024-05-13 13:05 IST", "13:05:00",      "13/13/2024",       "Total",
        "May 13 13:05:00 202x", "May 13 1: 2024"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(date_parse(others[i], strlen(others[i]), &date));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(json_scanner_agrees_with_cjson_and_knows_when_it_is_cut_off),
        cmocka_unit_test(numbers_are_exact_to_the_nanosecond),
        cmocka_unit_test(every_spelling_of_a_date_is_the_same_instant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
