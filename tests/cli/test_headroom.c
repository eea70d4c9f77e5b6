/* `kvsim headroom`, from figures and on bursts of known size. */
#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"

#define FIGURES                                                                                    \
    "headroom --working-set-blocks 32000 --active-blocks 62000 --burst-blocks 18000 "              \
    "--allowance 10%% --block-bytes 256KiB --window 20s "
#define TOY "--step-time 1 --no-async-scheduling --max-num-batched-tokens 100000 "

/* Every 50 s, 20 requests arrive together. At 1,590 and 10 tokens, each holds 100 blocks for 10 s.
 */
static const char *bursts(Arena *arena, const char *lengths)
{
    Text trace = {.arena = arena};
    text_add(&trace, "arrival_s,prompt_tokens,output_tokens\n0,1,1\n");
    for (int i = 0; i < 200; i++) {
        text_add(&trace, "%d,%s\n", 50 + i / 20 * 50, lengths);
    }
    return temporary_file(arena, "bursts.csv", trace.bytes);
}

static double window_figure(const cJSON *result, int window, const char *key)
{
    return figure_at(item_at(result, "windows", window), key);
}

static void the_worked_example_comes_out_exactly(void **state)
{
    const cJSON *result = command_json(*state, FIGURES "--kv-blocks 120000");
    assert_near(window_figure(result, 0, "window_s"), 20, 0);
    assert_near(window_figure(result, 0, "baseline_blocks"), 94000, 0);
    assert_near(window_figure(result, 0, "reserve_blocks"), 19800, 0);
    assert_near(window_figure(result, 0, "reserve_bytes"), 19800.0 * 256 * 1024, 0);
    assert_near(window_figure(result, 0, "slack_blocks"), 6200, 0);
    assert_near(figure_at(result, "marks.low_water_blocks"), 19800 + 32000, 0);
    assert_near(figure_at(result, "marks.low_water_usage"), 68200.0 / 120000, 1e-12);
    assert_contains(command_run(*state, FIGURES "--kv-blocks 120000").out,
                    "19,800 blocks (4.83 GiB)");
    command_json(*state, "run --preset chat --count 5 --step-time 1 --kv-blocks 120000 %s",
                 json_string_at(result, "marks.options", ""));

    assert_int_equal(command_run(*state, FIGURES "--kv-blocks 113800").status, 0);
    assert_int_equal(command_run(*state, FIGURES "--kv-blocks 113799").status, 1);
}

static void a_burst_of_known_growth_is_recovered(void **state)
{
    const char *study =
        text_format(*state, "headroom --trace %s " TOY "--kv-blocks 5000 --window 2s,20s",
                    bursts(*state, "1590,10"));
    const cJSON *result = command_json(*state, "%s", study);
    for (int window = 0; window < 2; window++) { /* a longer window sums no percentiles */
        assert_near(window_figure(result, window, "burst_blocks"), 2000, 0);
        assert_near(window_figure(result, window, "reserve_blocks"), 2200, 0);
        assert_near(window_figure(result, window, "baseline_blocks"), 2000, 0);
        assert_near(window_figure(result, window, "slack_blocks"), 800, 0);
    }
    assert_string_equal(json_string_at(result, "growth_source", ""), "long_prefills");
    assert_true(cJSON_IsFalse(json_at(result, "overload.outlasts_window")));
    assert_contains(json_print(*state, json_at(result, "warnings"), false),
                    "25 of 20.0 s end to end");

    /* A burst starts in 4% of the short windows and in 20% of the long; it fills 20% of the time.
     */
    result = command_json(*state, "%s --burst-percentile 90 --planning-percentile 70", study);
    assert_near(window_figure(result, 0, "burst_blocks"), 0, 0);
    assert_near(window_figure(result, 1, "burst_blocks"), 2000, 0);
    assert_near(figure_at(result, "active_blocks"), 0, 0);

    result = command_json(*state, "%s --burst-percentile 70", study);
    assert_contains(json_string_at(result, "finding", ""), "The worst burst, of 2,000 blocks");
}

/* Replica 0 grows by 100 blocks every 4 s, and replica 1 by 1,000 just once, too rarely for p99. */
static void the_worst_window_is_that_of_any_replica(void **state)
{
    Text trace = {.arena = *state};
    text_add(&trace, "arrival_s,prompt_tokens,output_tokens,replica\n301,15999,1,1\n");
    for (int i = 0; i < 150; i++) {
        text_add(&trace, "%d,1599,1,0\n", 4 * i);
    }
    const cJSON *result = command_json(
        *state,
        "headroom --trace %s " TOY "--kv-blocks 5000 --window 2s --replicas 2 --router recorded",
        temporary_file(*state, "rare.csv", trace.bytes));
    assert_near(window_figure(result, 0, "burst_blocks"), 100, 0);
    assert_near(window_figure(result, 0, "worst_growth_blocks"), 1000, 0);
    assert_near(window_figure(result, 0, "replica"), 1, 0);
}

static void the_cure_for_a_shortfall_follows_its_cause(void **state)
{
    /* Active blocks and the reserve come to 81,800. */
    assert_contains(command_run(*state, FIGURES "--kv-blocks 81800 --json").out, "keep less of");
    assert_contains(command_run(*state, FIGURES "--kv-blocks 81799 --json").out,
                    "or more replicas");
    /* 2 requests run at a time, for 10 s each, and one comes every second. */
    const Ran ran =
        command_run(*state, "headroom --prompt-tokens 1590 --output-tokens 10 --rate 1 "
                            "--count 100 --max-num-seqs 2 --kv-blocks 150 --window 2s --json " TOY);
    assert_contains(ran.out, "more memory alone would not keep up");
}

static void a_full_pool_hides_no_demand(void **state)
{
    const Ran ran =
        command_run(*state, "headroom --trace %s " TOY "--kv-blocks 500 --window 2s --json",
                    bursts(*state, "1590,10"));
    assert_int_equal(ran.status, 1);
    assert_near(window_figure(ran.json, 0, "burst_blocks"), 2000, 0);
    assert_near(figure_at(ran.json, "overload.longest_s"), 10, 0.2);
    assert_contains(json_string_at(ran.json, "finding", ""), "only admission control can help");
}

static void retained_growth_is_apart_and_net_of_eviction_and_expiry(void **state)
{
    const char *study = text_format(
        *state, "headroom --trace %s " TOY "--window 120s --burst-percentile 100 --json",
        bursts(*state, "1590,10"));
    /* Each request leaves 99 full blocks, and three bursts end within one window. */
    const cJSON *result = command_run(*state, "%s --kv-blocks 100000", study).json;
    assert_near(window_figure(result, 0, "retained_growth_blocks"), 3 * 1980, 0);
    assert_near(window_figure(result, 0, "burst_blocks"), 2000, 0);
    result = command_run(*state, "%s --kv-blocks 100000 --ttl 30s", study).json;
    assert_near(window_figure(result, 0, "retained_growth_blocks"), 1980, 0);
    result = command_run(*state, "%s --kv-blocks 3000", study).json;
    assert_near(window_figure(result, 0, "retained_growth_blocks"), 2980, 20);
}

/* Ten documents of 100 blocks in turn, each followed by `unique_tokens` that nothing shares. */
static const char *documents(Arena *arena, int unique_tokens)
{
    Text trace = {.arena = arena};
    text_add(&trace, "arrival_s,prompt_tokens,output_tokens,prefix_id,prefix_tokens\n");
    for (int i = 0; i < 100; i++) {
        text_add(&trace, "%d,%d,1,doc%d,1600\n", 2 * i, 1600 + unique_tokens, i % 10);
    }
    return temporary_file(arena, "documents.csv", trace.bytes);
}

static void the_working_set_is_that_of_one_replica(void **state)
{
    const char *study =
        text_format(*state, "headroom --trace %s " TOY "--kv-blocks 5000 --window 2s --json",
                    documents(*state, 0));
    const cJSON *result = command_run(*state, "%s --target-hit-rate 90%%", study).json;
    assert_near(figure_at(result, "working_set_blocks"), 1000, 0);
    assert_near(figure_at(result, "marks.low_water_blocks"),
                1000 + window_figure(result, 0, "reserve_blocks"), 0);
    result = command_run(*state, "%s --target-hit-rate 90%% --replicas 2", study).json;
    assert_near(figure_at(result, "working_set_blocks"), 500, 0);
    const Ran ran = command_run(*state, "%s --target-hit-rate 95%%", study);
    assert_int_equal(ran.status, 1);
    assert_contains(json_string_at(ran.json, "finding", ""), "No pool reaches");
}

static void the_remedy_follows_the_source_of_growth(void **state)
{
    const char *study = "headroom " TOY "--kv-blocks 9000 --window 20s";
    const cJSON *result =
        command_json(*state, "%s --trace %s --block-size 1", study, bursts(*state, "1,40"));
    assert_string_equal(json_string_at(result, "growth_source", ""), "long_decodes");
    result = command_json(*state, "%s --trace %s --replicas 2 --router skewed:share=0.9", study,
                          bursts(*state, "1590,10"));
    assert_string_equal(json_string_at(result, "growth_source", ""), "uneven_routing");
    result = command_json(*state, "%s --trace %s", study, documents(*state, 1600));
    assert_string_equal(json_string_at(result, "growth_source", ""), "one_hit_prefixes");
}

static const cJSON *trial_of(const cJSON *result, const char *start, bool marks)
{
    const cJSON *trials = json_at(result, "trials");
    const cJSON *trial = NULL;
    cJSON_ArrayForEach (trial, trials) {
        if (strcmp(json_string_at(trial, "start", ""), start) == 0 &&
            (cJSON_IsTrue(json_at(trial, "marks")) != 0) == marks) {
            break;
        }
    }
    assert_non_null(trial);
    return trial;
}

static void the_advice_is_tested_warm_cold_and_skewed(void **state)
{
    const char *study = "headroom --preset bursty --count 1500 --model llama-3.1-8b --gpu rtx-4090 "
                        "--replicas 3 --window 10s,2s --json --jobs";
    const Ran ran = command_run(*state, "%s 1", study);
    assert_string_equal(ran.out, command_run(*state, "%s 3", study).out);
    assert_int_equal(cJSON_GetArraySize(json_at(ran.json, "trials")), 12);
    assert_near(window_figure(ran.json, 0, "window_s"), 2, 0);
    const cJSON *off = trial_of(ran.json, "skewed", false);
    const cJSON *on = trial_of(ran.json, "skewed", true);
    assert_near(figure_at(off, "rejected"), 0, 0);
    assert_true(figure_at(on, "rejected") > 0);
    assert_true(figure_at(on, "preemptions") < figure_at(off, "preemptions"));
    assert_true(figure_at(off, "ttft_s.p95") >
                figure_at(trial_of(ran.json, "warm", false), "ttft_s.p95"));
}

static void a_cold_replica_has_lost_its_prefixes(void **state)
{
    const cJSON *result = command_json(
        *state, "headroom --trace %s " TOY "--kv-blocks 5000 --window 2s --warmup 100s",
        documents(*state, 1));
    const cJSON *warm = trial_of(result, "warm", false);
    const double requests = figure_at(warm, "requests");
    assert_true(requests > 0 && requests <= 10);
    assert_near(figure_at(warm, "cached_tokens"), 1600 * requests, 0);
    assert_near(figure_at(trial_of(result, "cold", false), "cached_tokens"), 0, 0);
}

static void half_a_question_is_refused(void **state)
{
    const char *trace = bursts(*state, "1590,10");
    command_refused(*state, "--active-blocks and --burst-blocks", "headroom --kv-blocks 9");
    command_refused(*state, "--ttl needs requests", FIGURES "--kv-blocks 9 --ttl 5");
    command_refused(*state, "with %", "headroom --trace %s " TOY "--kv-blocks 9 --allowance 10",
                    trace);
    command_refused(*state, "one for each --window", FIGURES "--kv-blocks 9 --burst-blocks 1,2");
    command_refused(*state, "figures alone",
                    "headroom --trace %s " TOY "--kv-blocks 9 --burst-blocks 1", trace);
    command_refused(*state, "less than one --window",
                    "headroom --trace %s " TOY "--kv-blocks 5000 --window 1h", trace);
}

static void a_mark_that_the_usual_load_passes_is_pointed_out(void **state)
{
    /* Low water is 32,000 + 19,800 blocks, and the load leaves 38,000 or 58,000 free. */
    const char *study = "headroom --working-set-blocks 32000 --active-blocks 62000 --json "
                        "--window 2s,90s --burst-blocks 18000,20000 --kv-blocks";
    const char *finding =
        json_string_at(command_run(*state, "%s 100000", study).json, "finding", "");
    assert_contains(finding, "its pool of 100,000 is 16,000 blocks short");
    assert_contains(finding, "passes that mark even with no burst");
    finding = json_string_at(command_run(*state, "%s 120000", study).json, "finding", "");
    assert_contains(finding, "passes 0.568 (for a reaction of 2.00 s).");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_worked_example_comes_out_exactly),
        ARENA_TEST(a_burst_of_known_growth_is_recovered),
        ARENA_TEST(the_worst_window_is_that_of_any_replica),
        ARENA_TEST(the_cure_for_a_shortfall_follows_its_cause),
        ARENA_TEST(a_full_pool_hides_no_demand),
        ARENA_TEST(retained_growth_is_apart_and_net_of_eviction_and_expiry),
        ARENA_TEST(the_working_set_is_that_of_one_replica),
        ARENA_TEST(the_remedy_follows_the_source_of_growth),
        ARENA_TEST(the_advice_is_tested_warm_cold_and_skewed),
        ARENA_TEST(a_cold_replica_has_lost_its_prefixes),
        ARENA_TEST(half_a_question_is_refused),
        ARENA_TEST(a_mark_that_the_usual_load_passes_is_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
