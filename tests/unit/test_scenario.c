/* The option table, values with units, and scenario files. */
#include <stdio.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/quantity.h"
#include "scenarios/parse/scenario.h"
#include "tests/support/testing.h"

static double quantity(OptionType type, const char *text)
{
    KvsimError error;
    double value = 0;
    assert_ok(quantity_parse(type, text, &value, &error), &error);
    return value;
}

static Scenario *loaded(Arena *arena, const char *selection, const char *content)
{
    Scenario *scenario = scenario_create(arena, selection);
    KvsimError error;
    assert_ok(scenario_load(scenario, temporary_file(arena, "s.json", content), &error), &error);
    return scenario;
}

static const char *echoed(Arena *arena, const Scenario *scenario)
{
    cJSON *config = json_object(arena);
    scenario_echo(arena, scenario, config);
    return json_print(arena, config, false);
}

static void quantities_take_units(void **state)
{
    (void)state;
    static const struct {
        OptionType type;
        const char *text;
        double value;
    } cases[] = {
        {OPTION_BYTES, "80GiB", 85899345920.0},
        {OPTION_BYTES, "4 TB", 4e12},
        {OPTION_BYTES, "1.5kib", 1536},
        {OPTION_BYTES, "10G", 10737418240.0},
        {OPTION_BYTES, "10g", 1e10},
        {OPTION_BYTES, "25GB/s", 25e9},
        {OPTION_TIME, "500ms", 0.5},
        {OPTION_TIME, "15m", 900},
        {OPTION_TIME, "1.5h", 5400},
        {OPTION_TIME, "30us", 3e-5},
        {OPTION_TIME, "2", 2},
        {OPTION_SHARE, "33.3%", 0.333},
        {OPTION_SHARE, ".1", 0.1},
        {OPTION_INTEGER, "1.2e3", 1200},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_near(quantity(cases[i].type, cases[i].text), cases[i].value, 0);
    }
}

static void what_is_not_a_quantity_is_refused(void **state)
{
    (void)state;
    static const struct {
        OptionType type;
        const char *text;
    } cases[] = {{OPTION_NUMBER, "nan"},  {OPTION_NUMBER, "inf"},    {OPTION_NUMBER, "1e999"},
                 {OPTION_NUMBER, "0x10"}, {OPTION_NUMBER, "1,5"},    {OPTION_NUMBER, ""},
                 {OPTION_INTEGER, "1.5"}, {OPTION_INTEGER, "12abc"}, {OPTION_TIME, "5GiB"},
                 {OPTION_BYTES, "100Gb"}, {OPTION_BYTES, "GiB"},     {OPTION_SHARE, "10ms"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KvsimError error;
        double value = 0;
        assert_false(quantity_parse(cases[i].type, cases[i].text, &value, &error));
        assert_contains(error.message, cases[i].text);
    }
}

static void token_counts_take_the_letters_of_vllm(void **state)
{
    Scenario *scenario = loaded(*state, "replay",
                                "{\"max_model_len\": \"32K\", \"max_num_batched_tokens\": \"8k\"}");
    assert_int_equal(scenario_integer(scenario, "max-model-len"), 32768);
    assert_int_equal(scenario_integer(scenario, "max-num-batched-tokens"), 8000);
}

static void every_row_is_well_formed(void **state)
{
    const OptionRows rows = options_select(*state, "*");
    assert_true(rows.count > 30);
    for (size_t i = 0; i < rows.count; i++) {
        const Option *option = rows.items[i].option;
        assert_int_equal(strspn(option->name, "abcdefghijklmnopqrstuvwxyz0123456789-"),
                         strlen(option->name));
        assert_non_null(option->help);
        assert_true(option->type != OPTION_CHOICE || option->choices != NULL);
        size_t count = 0;
        char **names =
            option->replaces != NULL ? text_split(*state, option->replaces, ' ', &count) : NULL;
        for (size_t j = 0; j < count; j++) {
            assert_non_null(option_find(names[j]));
        }
    }
}

static void a_selection_adds_and_removes_rows(void **state)
{
    const OptionRows rows = options_select(*state, "output !--quiet --seed");
    assert_string_equal(rows.items[0].option->name, "json");
    assert_string_equal(rows.items[rows.count - 1].option->name, "seed");
    Scenario *scenario = scenario_create(*state, "output !--quiet --seed");
    KvsimError error;
    assert_null(scenario_option(scenario, "quiet", &error));
    assert_contains(error.message, "no effect on this command");
    assert_int_equal(scenario_integer(scenario, "block-size"), 16);
}

static void a_derived_default_yields_to_the_user(void **state)
{
    Scenario *scenario = loaded(*state, "replay", "{\"block_size\": 16, \"max_num_seqs\": 7}");
    scenario_default(scenario, "block-size", "32");
    scenario_default(scenario, "watermark", "1%%");
    scenario_default(scenario, "watermark", "2%%");
    assert_int_equal(scenario_integer(scenario, "block_size"), 16);
    assert_near(scenario_number(scenario, "watermark"), 0.01, 0);
    assert_false(scenario_given(scenario, "watermark"));
    assert_false(scenario_given(scenario, "block-size"));
    assert_true(scenario_given(scenario, "max-num-seqs"));
}

static void a_copy_changes_alone(void **state)
{
    Scenario *first = loaded(*state, "replay", "{\"slo\": [\"a\"], \"seed\": 5}");
    Scenario *second = scenario_copy(*state, first);
    KvsimError error;
    assert_ok(scenario_add(second, "slo", "b", &error), &error);
    assert_ok(scenario_set(second, "seed", NULL, &error), &error);
    size_t count = 0;
    assert_string_equal(scenario_items(second, "slo", &count)[1].text, "b");
    scenario_items(first, "slo", &count);
    assert_int_equal(count, 1);
    assert_int_equal(scenario_integer(first, "seed"), 5);
    assert_int_equal(scenario_integer(second, "seed"), 0);
    assert_ok(scenario_add(second, "slo", "none", &error), &error);
    assert_false(scenario_has(second, "slo"));
}

static void an_echo_loads_as_the_same_scenario(void **state)
{
    Scenario *scenario =
        loaded(*state, "replay output",
               "{\"policy\": \"lru, fifo\", \"swap_space\": 1.5, \"max_model_len\": -1,"
               " \"watermark\": \"3.3%\", \"profile\": \"p.json\", \"json\": true}");
    assert_int_equal(scenario_integer(scenario, "swap-space"), 3LL << 29);
    const char *echo = echoed(*state, scenario);
    assert_contains(echo, "\"policy\":[\"lru\",\"fifo\"]");
    assert_contains(echo, "\"watermark\":0.033");
    assert_contains(echo, "\"profile\":\"/");
    assert_null(strstr(echo, "\"json\""));
    assert_string_equal(echoed(*state, loaded(*state, "replay output", echo)), echo);
}

static void paths_are_relative_to_the_file(void **state)
{
    const char *path =
        temporary_file(*state, "s.json", "{\"gpu\": \"g.json\", \"model\": \"a/b\"}");
    Scenario *scenario = scenario_create(*state, "replay");
    KvsimError error;
    assert_ok(scenario_load(scenario, path, &error), &error);
    assert_contains(scenario_text(scenario, "gpu"),
                    text_format(*state, "%s/g.json", path_base(path_folder(*state, path))));
    assert_string_equal(scenario_text(scenario, "model"), "a/b");
}

static void one_file_serves_several_commands(void **state)
{
    Scenario *scenario = loaded(*state, "seed", "{\"seed\": 3, \"block_size\": 32}");
    assert_string_equal(echoed(*state, scenario), "{\"seed\":3}");
}

static void a_file_in_utf16_reads_the_same(void **state)
{
    const char *path = temporary_path(*state, "s.json");
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs("\xFF\xFE", file);
    for (const char *at = "{\"seed\": 9}\r\n"; *at != '\0'; at++) {
        fputc(*at, file);
        fputc(0, file);
    }
    fclose(file);
    Scenario *scenario = scenario_create(*state, "seed");
    KvsimError error;
    assert_ok(scenario_load(scenario, path, &error), &error);
    assert_int_equal(scenario_integer(scenario, "seed"), 9);
    assert_int_equal(scenario_integer(loaded(*state, "seed", "\xEF\xBB\xBF{\"seed\":8}"), "seed"),
                     8);
}

static void a_bad_file_names_its_fault(void **state)
{
    static const char *const cases[][2] = {
        {"{\"blok_size\": 4}", "unknown key \"blok_size\"; did you mean block_size?"},
        {"{\"block_size\": 4, \"block-size\": 4}", "\"block-size\" is given twice"},
        {"{\"block_size\": true}", "block_size: expected a number, not true or false"},
        {"{\"block_size\": [4]}", "expected a number, not a list"},
        {"{\"block_size\": 0}", "at least 1"},
        {"{\"block_size\": 1e30}", "at most 65536"},
        {"{\"block_size\": 1e999}", "not a whole number"},
        {"{\"watermark\": 5}", "write a percentage with %"},
        {"{\"engine\": \"vlm\"}", "did you mean vllm?"},
        {"{\"async_scheduling\": \"maybe\"}", "not true or false"},
        {"{\"policy\": \"lru,,fifo\"}", "an item is empty"},
        {"{\"seed\": 1,\n}", "line 2"},
        {"[1]", "a JSON object"},
        {" \n", "is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KvsimError error;
        assert_false(scenario_load(scenario_create(*state, "replay"),
                                   temporary_file(*state, "bad.json", cases[i][0]), &error));
        assert_contains(error.message, "bad.json");
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_take_units),
        cmocka_unit_test(what_is_not_a_quantity_is_refused),
        ARENA_TEST(token_counts_take_the_letters_of_vllm),
        ARENA_TEST(every_row_is_well_formed),
        ARENA_TEST(a_selection_adds_and_removes_rows),
        ARENA_TEST(a_derived_default_yields_to_the_user),
        ARENA_TEST(a_copy_changes_alone),
        ARENA_TEST(an_echo_loads_as_the_same_scenario),
        ARENA_TEST(paths_are_relative_to_the_file),
        ARENA_TEST(one_file_serves_several_commands),
        ARENA_TEST(a_file_in_utf16_reads_the_same),
        ARENA_TEST(a_bad_file_names_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
