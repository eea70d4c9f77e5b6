/* Tables, paragraphs and units. */
#include <math.h>

#include "analysis/common/units.h"
#include "analysis/render/csv.h"
#include "analysis/render/page.h"
#include "analysis/render/values.h"
#include "sim/base/numbers.h"
#include "tests/support/testing.h"

static size_t widest_line(const Page *page)
{
    size_t count = 0;
    size_t widest = 0;
    char **lines = text_split(page->arena, text_string(&page->text), '\n', &count);
    for (size_t i = 0; i < count; i++) {
        widest = MAX(widest, terminal_width(lines[i]));
    }
    return widest;
}

static void figures_have_three_digits_and_a_fitting_unit(void **state)
{
    static const struct {
        ShowFunction *show;
        double value;
        const char *text;
    } cases[] = {
        {show_count, 1234567, "1,234,567"},
        {show_count, -999, "-999"},
        {show_number, 0.37361, "0.374"},
        {show_number, 9.996, "10.0"},
        {show_number, 1249.6, "1,250"},
        {show_share, 0.3736, "37.4%"},
        {show_share, 1e-5, "<0.1%"},
        {show_time, 0.00085, "850 us"},
        {show_time, 0.9999, "1.00 s"},
        {show_time, 3540, "59.0 min"},
        {show_time, 0, "0 s"},
        {show_time, NAN, "-"},
        {show_bytes, 19800 * 262144.0, "4.83 GiB"},
        {show_bytes, 12, "12 B"},
        {show_bytes_si, 3.328e9, "3.33 GB"},
        {show_bytes_si, 320e3, "320 kB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(cases[i].show(*state, cases[i].value), cases[i].text);
    }
}

static void columns_align_by_what_is_seen(void **state)
{
    Page page = page_of(*state, false);
    Table *table = table_create(&page);
    table_row(table, "name");
    table_cell(table, "n");
    table_row(table, "caf\xC3\xA9");
    table_cell(table, "100");
    table_row(table, "\xE6\x97\xA5");
    table_cell(table, "20");
    table_finish(table);
    assert_string_equal(page.text.bytes, "name    n\ncaf\xC3\xA9  100\n\xE6\x97\xA5     20\n");
}

static void a_wide_table_continues_below(void **state)
{
    Page page = page_of(*state, false);
    Table *table = table_create(&page);
    table_row(table, "label");
    for (int i = 0; i < 10; i++) {
        table_cell(table, "column-number-%d", i);
    }
    table_finish(table);
    assert_true(widest_line(&page) <= PAGE_COLUMNS);
    assert_contains(page.text.bytes, "column-number-4\n\nlabel  column-number-5");
    assert_contains(page.text.bytes, "column-number-9\n");
}

static void a_paragraph_wraps_under_its_start(void **state)
{
    Page page = page_of(*state, false);
    page_item(&page, 6, "Note:", "%094d next", 0);
    assert_int_equal(widest_line(&page), PAGE_COLUMNS);
    assert_contains(page.text.bytes, "0\n      next\n");
}

static void user_text_cannot_drive_the_terminal(void **state)
{
    Page page = page_of(*state, false);
    page_styled(&page, STYLE_BAD, "%s", "a\x1b[2J\r\xFF\xC2\x9B\xE2\x80\xAE!\xE2\x80\xAC");
    assert_string_equal(page.text.bytes,
                        "a\\x1b[2J\\x0d\\xff\\xc2\\x9b\\xe2\\x80\\xae!\\xe2\\x80\\xac\n");
    Page coloured = page_of(*state, true);
    page_styled(&coloured, STYLE_BAD, "so bad");
    assert_string_equal(coloured.text.bytes, "\x1b[31mso bad\x1b[0m\n");
}

static void a_csv_cell_is_never_a_formula(void **state)
{
    assert_string_equal(csv_cell(*state, "lru:a=1"), "lru:a=1");
    assert_string_equal(csv_cell(*state, "=cmd()"), "\"'=cmd()\"");
    assert_string_equal(csv_cell(*state, "a,\"b\""), "\"a,\"\"b\"\"\"");
}

static void settings_are_put_in_words_but_flags_and_specs_stay(void **state)
{
    assert_string_equal(
        settings_in_words(*state,
                          "Take gpu=h200, replicas=1 (tensor_parallel_size=2; block_size=16). Or "
                          "--prefill router=random, lru:order=fcfs, x=1, gpu=."),
        "Take h200, 1 replica (tensor parallelism 2; block size 16). Or --prefill router=random, "
        "lru:order=fcfs, x=1, .");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(figures_have_three_digits_and_a_fitting_unit),
        ARENA_TEST(columns_align_by_what_is_seen),
        ARENA_TEST(a_wide_table_continues_below),
        ARENA_TEST(a_paragraph_wraps_under_its_start),
        ARENA_TEST(user_text_cannot_drive_the_terminal),
        ARENA_TEST(a_csv_cell_is_never_a_formula),
        ARENA_TEST(settings_are_put_in_words_but_flags_and_specs_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
