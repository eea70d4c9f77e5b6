/* The values of --vary, the assignment of points to shards, the knee and the frontier. */

#include "analysis/studies/sweep/shapes.h"
#include "analysis/studies/sweep/shard.h"
#include "scenarios/parse/axis.h"
#include "sim/base/text.h"
#include "tests/support/testing.h"

/* The values between spaces, or the message. */
static const char *values_of(Arena *arena, const char *text)
{
    Axis axis;
    KvsimError error;
    const OptionValue vary = {.text = text, .folder = "/scenarios"};
    if (!axis_parse(arena, scenario_create(arena, "vary replay jobs"), &vary, &axis, &error)) {
        return text_format(arena, "%s", error.message);
    }
    Text values = {.arena = arena};
    for (size_t i = 0; i < axis.values.count; i++) {
        text_add(&values, "%s%s", i > 0 ? " " : "", axis.values.items[i]);
    }
    return text_string(&values);
}

static void lists_and_ranges_give_their_values(void **state)
{
    static const char *const cases[][2] = {
        {"gpu=h200, t4", "h200 t4"},
        {"--kv_blocks=5,1..3", "5 1 2 3"},
        {"rate-scale=0.1..0.3:0.1", "0.1 0.2 0.3"},
        {"kv-blocks=10..35:10", "10 20 30"},
        {"kv-blocks=1..1000:x10", "1 10 100 1000"},
        {"kv-blocks=1..3:x1.2", "1 2 3"},
        {"max-model-len=1K..4K:x2", "1024 2048 4096"},
        {"step-time=10ms..30ms:10ms", "0.01 0.02 0.03"},
        {"swap-space=1..2:1", "1073741824B 2147483648B"},
        {"tier=none,dram:1GiB+nvme:1TB", "none dram:1GiB+nvme:1TB"},
        {"workload={\"a\":1,\"b\":2},{}", "{\"a\":1,\"b\":2} {}"},
        {"trace=a.csv,/b.csv", "/scenarios/a.csv /b.csv"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(values_of(*state, cases[i][0]), cases[i][1]);
    }
}

static void bad_values_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"kv-blocks", "OPTION=A,B,C"},
        {"kv-block=1", "did you mean --kv-blocks"},
        {"jobs=1,2", "cannot be varied"},
        {"kv-blocks=", "empty"},
        {"kv-blocks=1,x", "whole number"},
        {"kv-blocks=0..4", "too small"},
        {"kv-blocks=4..1", "goes up"},
        {"kv-blocks=1..4:0", "above 0"},
        {"kv-blocks=1..4:x1", "above 1"},
        {"kv-blocks=1:4:1", "FIRST..LAST:STEP"},
        {"kv-blocks=1..1000000000", "more than 10000"},
        {"rate-scale=0.5..2", "give the range a step"},
        {"step-time=1s,1000ms", "twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(values_of(*state, cases[i][0]), cases[i][1]);
    }
}

static void shards_count_from_one(void **state)
{
    (void)state;
    static const char *const bad[] = {"0/4", "5/4", "1/0",  "-1/4",     "1/",
                                      "/4",  "2",   "1/4x", "1/9999999"};
    SweepShard shard;
    KvsimError error;
    assert_true(shard_parse("4/4", &shard, &error));
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(shard_parse(bad[i], &shard, &error));
    }
}

/* In a grid of 4 by 4, each of 4 shards gets every row and every column once. */
static void shards_share_the_slow_values(void **state)
{
    (void)state;
    unsigned rows[5] = {0};
    unsigned columns[5] = {0};
    for (size_t point = 0; point < 16; point++) {
        rows[shard_of(point, 4)] |= 1U << (point / 4);
        columns[shard_of(point, 4)] |= 1U << (point % 4);
    }
    for (size_t shard = 1; shard <= 4; shard++) {
        assert_int_equal(rows[shard], 15);
        assert_int_equal(columns[shard], 15);
    }
}

static void the_knee_is_on_the_good_side_of_a_bend(void **state)
{
    (void)state;
    const Dot rising[] = {{1, 1, 0}, {2, 1, 1}, {3, 1, 2}, {4, 5, 3}, {5, 9, 4}};
    const Dot levelling[] = {{1, 9, 0}, {2, 1, 1}, {3, 1, 2}, {4, 1, 3}};
    const Dot straight[] = {{1, 1, 0}, {2, 2, 1}, {8, 8, 2}};
    const Dot soon_bad[] = {{1, 1, 0}, {2, 9, 1}, {3, 9, 2}};
    const Dot saturating[] = {{1, 1, 0}, {2, 1.5, 1}, {3, 8, 2}, {10, 9, 3}, {50, 10, 4}};
    assert_ptr_equal(knee_of(saturating, 5), &saturating[1]);
    assert_ptr_equal(knee_of(rising, 5), &rising[2]);
    assert_ptr_equal(knee_of(levelling, 4), &levelling[1]);
    assert_null(knee_of(straight, 3));
    assert_null(knee_of(soon_bad, 3));
    assert_null(knee_of(rising, 2));
}

static void the_frontier_keeps_what_nothing_as_cheap_beats(void **state)
{
    (void)state;
    Dot dots[] = {{3, 5, 0}, {1, 9, 1}, {1.005, 8, 2}, {2, 4, 3}, {4, 4, 4}, {5, 1, 5}};
    dots_sort(dots, COUNT_OF(dots));
    assert_int_equal(frontier_of(dots, COUNT_OF(dots)), 3);
    assert_int_equal(dots[0].id, 2);
    assert_int_equal(dots[1].id, 3);
    assert_int_equal(dots[2].id, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(lists_and_ranges_give_their_values),
        ARENA_TEST(bad_values_are_named),
        ARENA_TEST(shards_count_from_one),
        ARENA_TEST(shards_share_the_slow_values),
        ARENA_TEST(the_knee_is_on_the_good_side_of_a_bend),
        ARENA_TEST(the_frontier_keeps_what_nothing_as_cheap_beats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
