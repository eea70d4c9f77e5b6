/* `kvsim capacity`, on traffic whose answers can be worked out from the rules. */
#include <math.h>
#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"

/* A request of 35 tokens takes 3.5 s, and one block. */
#define TOY "--step-time 0.1 --no-async-scheduling --block-size 64 --policy lru "
#define ONE_AT_A_TIME TOY "--kv-blocks 50 --max-num-seqs 1 "
#define NO_WAIT "--slo 'queue_delay_s.max<=0.15' "
#define CHAT "--preset chat --count 400 --model llama-3.1-8b --gpu rtx-4090 --slo 'ttft_s.p95<=1' "

static const char *steady(Arena *arena, int gap_s, const char *more_rows)
{
    Text trace = {.arena = arena};
    text_add(&trace, CSV_HEADER);
    for (int i = 0; i < 200; i++) {
        text_add(&trace, "%d,16,35\n", i * gap_s);
    }
    text_add(&trace, "%s", more_rows);
    return temporary_file(arena, "steady.csv", trace.bytes);
}

static const cJSON *lead(const cJSON *result)
{
    return item_at(result, "answers", 0);
}

static double value_of(const cJSON *result)
{
    return figure_at(lead(result), "value");
}

static const char *out_of_reach(Ran ran)
{
    assert_int_equal(ran.status, 1);
    assert_true(cJSON_IsNull(json_at(lead(ran.json), "value")));
    return json_string_at(ran.json, "finding", "");
}

static void each_axis_gives_the_worked_answer(void **state)
{
    const char *trace = steady(*state, 1, "");
    const cJSON *result = command_json(*state, "capacity --trace %s " ONE_AT_A_TIME NO_WAIT, trace);
    assert_near(value_of(result), 4, 0);
    assert_contains(json_string_at(result, "finding", ""), "Run 4 replicas");
    assert_contains(json_string_at(result, "finding", ""), "no reuse was assumed");

    result =
        command_json(*state, "capacity --trace %s --find rate-scale " ONE_AT_A_TIME NO_WAIT, trace);
    assert_near(value_of(result), 0.284, 0); /* 1 / 3.5 is 0.2857 */
    assert_near(figure_at(lead(result), "next_value"), 0.286, 0);
    assert_near(figure_at(lead(result), "requests_per_s"), 0.284, 1e-9);

    result = command_json(*state, "capacity --trace %s --find kv-blocks " TOY NO_WAIT, trace);
    assert_near(value_of(result), 4, 0);

    result = command_json(
        *state, "capacity --trace %s --find max-concurrency --clients 1 --kv-blocks 6 " TOY NO_WAIT,
        trace);
    assert_string_equal(json_string_at(result, "find", ""), "clients");
    assert_near(value_of(result), 6, 0);
}

static bool replay_meets_slo(Arena *arena, const char *option, double value)
{
    const cJSON *result =
        command_json(arena, "run " CHAT "--rate 20 --policy lru --%s %g", option, value);
    const cJSON *run = first_run(result);
    return figure_at(run, "ttft_s.p95") <= 1 && cJSON_IsFalse(json_at(run, "overloaded")) &&
           figure_at(run, "requests.rejected") == 0;
}

static void an_answer_holds_when_replayed_and_fails_one_step_further(void **state)
{
    static const char *const options[] = {"replicas", "rate-scale"};
    for (size_t i = 0; i < 2; i++) {
        const cJSON *answer = lead(
            command_json(*state, "capacity " CHAT "--rate 20 --policy lru --find %s", options[i]));
        const double value = figure_at(answer, "value");
        const double next = figure_at(answer, "next_value");
        assert_true(i == 0 ? next == value - 1 : next > value && next <= 1.0101 * value);
        assert_true(replay_meets_slo(*state, options[i], value));
        assert_false(replay_meets_slo(*state, options[i], next));
        const double faster = figure_at(answer, "range.faster_steps");
        const double slower = figure_at(answer, "range.slower_steps");
        assert_true(i == 0 ? faster <= value && value <= slower : slower < value && value < faster);
    }
}

static void a_growing_queue_counts_against_any_slo(void **state)
{
    const cJSON *result =
        command_json(*state, "capacity --trace %s " ONE_AT_A_TIME "--slo 'ttft_s.p95<=1000000'",
                     steady(*state, 1, ""));
    assert_near(value_of(result), 4, 0);
    assert_contains(json_string_at(result, "finding", ""), "the queue is still growing");

    /* A closed loop's queue is bounded: the last of 100 clients waits for the other 99. */
    result = command_json(*state,
                          "capacity --trace %s " ONE_AT_A_TIME
                          "--clients 1 --find clients --slo 'latency_s.max<=351'",
                          steady(*state, 1, ""));
    assert_near(value_of(result), 100, 0);
}

static void rejected_requests_count_against_it(void **state)
{
    const char *trace = steady(*state, 1, "");
    const char *capped = "--find max-concurrency --kv-blocks 2 " TOY NO_WAIT;
    assert_contains(
        out_of_reach(command_run(*state, "capacity --trace %s %s --json", trace, capped)),
        "a cap of 2 in flight, but there 100 requests (50.0%) are rejected");
    assert_near(
        value_of(command_json(*state, "capacity --trace %s %s --max-rejected 50%%", trace, capped)),
        2, 0);

    trace = steady(*state, 1, "200,6400,1\n");
    assert_contains(out_of_reach(command_run(
                        *state, "capacity --trace %s " ONE_AT_A_TIME NO_WAIT "--json", trace)),
                    "--max-rejected 0.5%");
    assert_near(
        value_of(command_json(
            *state, "capacity --trace %s " ONE_AT_A_TIME NO_WAIT "--max-rejected 0.5%%", trace)),
        4, 0);
}

static void long_prompts_that_break_the_slo_alone_end_the_search(void **state)
{
    const char *trace = temporary_file(*state, "long.csv", CSV_HEADER "0,4000,2\n0,4000,2\n");
    const Ran ran =
        command_run(*state,
                    "capacity --trace %s " TOY
                    "--kv-blocks 500 --max-num-batched-tokens 1000 --slo 'ttft_s.p95<=0.3' --json",
                    trace);
    assert_contains(out_of_reach(ran), "p95 TTFT is 400 ms, above the 300 ms target. Long prompts");
    assert_int_equal(cJSON_GetArraySize(json_at(lead(ran.json), "points")), 0);
}

static void the_worst_window_is_named_and_can_be_demanded(void **state)
{
    const char *trace = steady(*state, 40, "2005,16,35\n2005,16,35\n2005,16,35\n2005,16,35\n");
    const char *slo = ONE_AT_A_TIME "--slo 'queue_delay_s.p95<=0.5'";
    const cJSON *result = command_json(*state, "capacity --trace %s %s", trace, slo);
    assert_near(value_of(result), 1, 0);
    assert_near(figure_at(lead(result), "worst_window.start_s"), 1800, 0);
    assert_near(figure_at(lead(result), "worst_window.windows_missed"), 1, 0);
    assert_contains(json_string_at(result, "finding", ""), "--slo-window 900s");
    /* The p95 of that window's 27 requests lets one of the four wait, but not two. */
    result = command_json(*state, "capacity --trace %s %s --slo-window 15m", trace, slo);
    assert_near(value_of(result), 3, 0);

    result = command_json(*state, "capacity --trace %s %s --rate-scale 2", trace, slo);
    assert_near(figure_at(lead(result), "worst_window.start_s"), 1800, 0);
}

static void deployments_are_ranked_by_cost(void **state)
{
    const char *study =
        "capacity --preset chat --count 100 --rate 1 --model llama-3.1-8b --policy lru "
        "--slo 'ttft_s.p95<=2' --vary gpu=t4,h100-sxm,h200 --gpu-prices";
    for (int h200 = 2; h200 <= 4; h200 += 2) {
        const cJSON *result = command_json(*state, "%s t4=0.1,h100-sxm=3,h200=%d", study, h200);
        const cJSON *ranking = json_at(result, "ranking");
        assert_string_equal(json_string_at(ranking->child, "values.gpu", ""),
                            h200 < 3 ? "h200" : "h100-sxm");
        assert_near(figure_at(ranking->child, "cost_per_hour"), h200 < 3 ? 2 : 3, 1e-6);
        assert_contains(json_string_at(cJSON_GetArrayItem(ranking, 2), "error", ""),
                        "does not fit");
    }
    const Ran ran = command_run(*state, "%s t4=0.1,h100-sxm=3,h200=2", study);
    const char *table = strstr(ran.out, "Deployment, cheapest first");
    assert_contains(table, "h200");
    assert_contains(strstr(table, "h200"), "h100-sxm");
    command_refused(*state, "spell it as they do", "%s h100=3", study);
}

static void lru_leads_and_threads_change_no_byte(void **state)
{
    const char *trace = steady(*state, 1, "");
    const Ran one = command_run(*state,
                                "capacity --trace - " ONE_AT_A_TIME NO_WAIT
                                "--policy predictive,lru --json --jobs 1 < %s",
                                trace);
    const Ran many = command_run(*state,
                                 "capacity --trace - " ONE_AT_A_TIME NO_WAIT
                                 "--policy predictive,lru --json --jobs 4 < %s",
                                 trace);
    assert_string_equal(json_string_at(lead(one.json), "policy", ""), "lru");
    assert_string_equal(one.out, many.out);
}

static void a_question_with_no_answer_is_refused(void **state)
{
    const char *base =
        text_format(*state, "capacity --trace %s " ONE_AT_A_TIME, steady(*state, 1, ""));
    command_refused(*state, "--slo 'ttft_s.p95<=2'", "%s", base);
    command_refused(*state, "cannot change the question", "%s " NO_WAIT "--vary replicas=1,2",
                    base);
    command_refused(*state, "no rate to scale", "%s " NO_WAIT "--find rate-scale --clients 2",
                    base);
    command_refused(*state, "--slo-window needs", "%s --slo 'preemptions<=0' --slo-window 1m",
                    base);
}

/* 200 requests of 3.5 s, one at a time: with 50 on a replica, the last waits for 171.5 s. */
static void a_batch_that_arrives_at_once_is_judged_by_the_slo_alone(void **state)
{
    const cJSON *result =
        command_json(*state, "capacity --trace %s " ONE_AT_A_TIME "--slo 'queue_delay_s.max<=172'",
                     steady(*state, 0, ""));
    assert_near(value_of(result), 4, 0);
    const char *notes = json_print(*state, json_at(result, "notes"), false);
    assert_contains(notes, "this one batch");
    assert_contains(notes, "`kvsim tiers` with --replicas 4");
}

static void a_policy_that_misses_by_its_own_refusals_is_told_apart(void **state)
{
    const cJSON *result = command_json(
        *state, "capacity --prompt-tokens 1000 --output-tokens 100 --rate 3 --count 500 "
                "--step-time 10ms --kv-blocks 500 --slo 'ttft_s.p95<=1' --find rate-scale "
                "--policy predictive");
    assert_contains(json_print(*state, json_at(result, "notes"), false),
                    "predictive:admission=off");
}

static void other_commands_take_the_fleet_that_was_found(void **state)
{
    const char *path = temporary_path(*state, "found.json");
    const char *study = text_format(*state, "capacity --trace %s " ONE_AT_A_TIME NO_WAIT "--out %s",
                                    steady(*state, 1, ""), path);
    const Ran first = command_run(*state, "%s --json", study);
    assert_string_equal(command_run(*state, "capacity %s --json", path).out, first.out);
    assert_near(json_number_at(command_json(*state, "run %s", path), "config.replicas", NAN), 4, 0);
    const cJSON *result = command_json(*state, "run %s --replicas 9", path);
    assert_near(json_number_at(result, "config.replicas", NAN), 9, 0);

    /* A request of 1.75 s needs two replicas. */
    command_json(*state, "%s --vary step-time=0.1,0.05", study);
    result = command_json(*state, "run %s", path);
    assert_near(json_number_at(result, "config.replicas", NAN), 2, 0);
    assert_near(json_number_at(result, "config.step_time", NAN), 0.05, 0);
}

static void a_failure_that_comes_too_late_to_count_is_warned_of(void **state)
{
    const char *study =
        text_format(*state, "capacity --trace %s " ONE_AT_A_TIME NO_WAIT, steady(*state, 1, ""));
    const Ran ran = command_run(*state, "%s --json --replica-event 10m:fail", study);
    assert_near(value_of(ran.json), 4, 0);
    assert_contains(ran.err, "--replica-event had no effect");
    assert_null(strstr(command_run(*state, "%s", study).err, "--replica-event"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_axis_gives_the_worked_answer),
        ARENA_TEST(an_answer_holds_when_replayed_and_fails_one_step_further),
        ARENA_TEST(a_growing_queue_counts_against_any_slo),
        ARENA_TEST(a_batch_that_arrives_at_once_is_judged_by_the_slo_alone),
        ARENA_TEST(a_policy_that_misses_by_its_own_refusals_is_told_apart),
        ARENA_TEST(rejected_requests_count_against_it),
        ARENA_TEST(long_prompts_that_break_the_slo_alone_end_the_search),
        ARENA_TEST(the_worst_window_is_named_and_can_be_demanded),
        ARENA_TEST(deployments_are_ranked_by_cost),
        ARENA_TEST(lru_leads_and_threads_change_no_byte),
        ARENA_TEST(a_question_with_no_answer_is_refused),
        ARENA_TEST(other_commands_take_the_fleet_that_was_found),
        ARENA_TEST(a_failure_that_comes_too_late_to_count_is_warned_of),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
