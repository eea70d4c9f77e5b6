/* The cache command, as a user runs it. */
#include <math.h>

#include "sim/base/numbers.h"
#include <string.h>

#include "tests/support/command.h"

/* 4, 2 and 4 blocks: the first prompt returns, below the second in LRU's stack. */
static const char *small_trace(Arena *arena)
{
    return temporary_file(arena, "trace.csv",
                          "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n"
                          "0,64,1,a,64\n1,32,1,b,32\n2,64,1,a,64\n");
}

static const cJSON *curve_at(const cJSON *result, int policy)
{
    return item_at(result, "curves", policy);
}

static double hit_rate_at(const cJSON *result, int policy, int size)
{
    const cJSON *point = item_at(curve_at(result, policy), "points", size);
    return figure_at(point, "prefix_hit_rate");
}

static void it_gives_curves_the_ceiling_and_each_working_set(void **state)
{
    const cJSON *result = command_json(
        *state, "cache --trace %s --kv-blocks 2,4,6 --policy lru,belady --target-hit-rate 30%%",
        small_trace(*state));
    const double expected[2][3] = {{0, 0.2, 0.4}, {0.2, 0.4, 0.4}};
    for (int policy = 0; policy < 2; policy++) {
        for (int size = 0; size < 3; size++) {
            assert_near(hit_rate_at(result, policy, size), expected[policy][size], 1e-12);
        }
    }
    assert_near(figure_at(result, "ceiling_hit_rate"), 0.4, 1e-12);
    assert_near(figure_at(result, "working_set_blocks"), 5, 0);
    assert_near(figure_at(curve_at(result, 1), "working_set_blocks"), 3, 0);
    assert_true(cJSON_IsTrue(json_at(curve_at(result, 1), "sees_future")));
    assert_int_equal(cJSON_GetArraySize(json_at(result, "lru_curve")), 6);
}

static void the_text_has_a_table_a_chart_and_the_working_set(void **state)
{
    const Ran ran = command_run(*state, "cache --trace %s", small_trace(*state));
    assert_int_equal(ran.status, 0);
    assert_contains(ran.out, "c predictive");
    assert_contains(ran.out, "40.0% |---");
    assert_contains(ran.out, "LRU needs 6 blocks (96 tokens)");
}

static void a_target_above_the_ceiling_fails(void **state)
{
    const Ran ran =
        command_run(*state, "cache --trace %s --target-hit-rate 0.5", small_trace(*state));
    assert_int_equal(ran.status, 1);
    assert_contains(ran.out, "No capacity reaches a hit rate of 50.0%");
}

static void without_identity_there_is_no_hit_rate_rather_than_zero(void **state)
{
    const char *trace =
        temporary_file(*state, "t.csv", "arrival_s,prompt_tokens,output_tokens\n0,64,1\n");
    const cJSON *result = command_json(*state, "cache --trace %s --kv-blocks 5", trace);
    assert_true(isnan(hit_rate_at(result, 0, 0)));
    assert_true(cJSON_IsNull(json_at(result, "ceiling_hit_rate")));
    assert_contains(command_run(*state, "cache --trace %s", trace).out, "no prefix identity");
    command_refused(*state, "no prefix identity", "cache --trace %s --target-hit-rate 0.1", trace);
}

static void what_cannot_be_replayed_is_refused(void **state)
{
    const char *trace = small_trace(*state);
    command_refused(*state, "no requests", "cache");
    command_refused(*state, "kv-blocks", "cache --trace %s --kv-blocks 10,0", trace);
    command_refused(*state, "s3fifo", "cache --trace %s --policy s3fif", trace);
    command_refused(*state, "only eviction acts", "cache --trace %s --policy oracle", trace);
    command_refused(*state, "victim has no effect", "cache --trace %s --policy lru:victim=newest",
                    trace);
}

static void its_config_gives_the_same_result_on_any_number_of_threads(void **state)
{
    const cJSON *first =
        command_json(*state, "cache --preset chat --count 300 --policy arc,predictive --jobs 1");
    const char *config =
        temporary_file(*state, "c.json", json_print(*state, json_at(first, "config"), false));
    assert_true(cJSON_Compare(first, command_json(*state, "cache %s --jobs 3", config), true));
}

static void predictive_stays_within_half_a_point_of_lru_on_the_presets(void **state)
{
    /* About where LRU's lifetime passes the usual pause, and little is left to gain. */
    static const char *const cases[] = {"chat --kv-blocks 20000", "bursty --kv-blocks 30000",
                                        "long-context --kv-blocks 50000",
                                        "agent --kv-blocks 70000"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *result =
            command_json(*state, "cache --policy lru,predictive --preset %s", cases[i]);
        assert_true(hit_rate_at(result, 1, 0) >= hit_rate_at(result, 0, 0) - 0.005);
    }
}

static void mooncake_matches_the_known_curves_and_predictive_leads(void **state)
{
    const cJSON *result = command_json(*state,
                                       "cache --trace %s --kv-blocks 32000,160000,320000,960000 "
                                       "--policy belady,predictive,lru,arc,s3fifo",
                                       shared_data(*state, "traces/mooncake-conversation.jsonl"));
    const double belady[] = {0.1945, 0.3480, 0.3736, 0.3736};
    const double floors[] = {0.080, 0.175, 0.245, 0.341};
    const double lru[] = {0.0457, 0.1175, 0.2172, 0.3342};
    for (int size = 0; size < 4; size++) {
        assert_near(hit_rate_at(result, 0, size), belady[size], 0.0001);
        assert_true(hit_rate_at(result, 1, size) >= floors[size]);
        assert_near(hit_rate_at(result, 2, size), lru[size], 0.0001);
        for (int rival = 2; rival < 5; rival++) {
            assert_true(hit_rate_at(result, 1, size) > hit_rate_at(result, rival, size));
        }
    }
}

static void coarse_timestamps_bring_no_warning_about_latency(void **state)
{
    const Ran ran = command_run(*state, "cache --trace %s --kv-blocks 1000 --policy lru",
                                shared_data(*state, "formats/mooncake-conversation.jsonl"));
    assert_int_equal(ran.status, 0);
    assert_null(strstr(ran.err, "Timestamps"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(it_gives_curves_the_ceiling_and_each_working_set),
        ARENA_TEST(the_text_has_a_table_a_chart_and_the_working_set),
        ARENA_TEST(a_target_above_the_ceiling_fails),
        ARENA_TEST(without_identity_there_is_no_hit_rate_rather_than_zero),
        ARENA_TEST(coarse_timestamps_bring_no_warning_about_latency),
        ARENA_TEST(what_cannot_be_replayed_is_refused),
        ARENA_TEST(its_config_gives_the_same_result_on_any_number_of_threads),
        ARENA_TEST(predictive_stays_within_half_a_point_of_lru_on_the_presets),
        ARENA_TEST(mooncake_matches_the_known_curves_and_predictive_leads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
