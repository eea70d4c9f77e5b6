/* Traffic and pools at the edge of what makes sense. With a constant step, each has an answer that
 * can be worked out, and takes time by its events and not by its tokens or its seconds. */
#include "sim/base/text.h"
#include "tests/support/command.h"

#define EVERY_WATCHER " --timeline /dev/null --perfetto /dev/null --explain 1"

static const char *trace_of(Arena *arena, const char *rows)
{
    return temporary_file(arena, "trace.csv",
                          text_format(arena, "arrival_s,prompt_tokens,output_tokens\n%s", rows));
}

static const cJSON *runs_of(Arena *arena, const char *rows, const char *options)
{
    const cJSON *runs =
        json_at(command_json(arena, "run --trace %s %s", trace_of(arena, rows), options), "runs");
    assert_true(cJSON_GetArraySize(runs) > 0);
    return runs;
}

static void a_million_tokens_in_and_out_take_their_steps(void **state)
{
    const cJSON *runs = runs_of(*state, "0,1000000,1000000\n",
                                "--kv-blocks 130000 --step-time 1ms --max-num-batched-tokens 1000 "
                                "--no-async-scheduling");
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        assert_near(json_number_at(run, "ttft_s.max", 0), 1, 1e-9);
        assert_near(json_number_at(run, "latency_s.max", 0), 1 + 999.999, 1e-9);
    }
}

static void a_pool_of_one_block_serves_what_fits_in_turn(void **state)
{
    const cJSON *runs = runs_of(*state, "0,1,1\n0,15,1\n0,8,8\n0,17,1\n0,100,5\n",
                                "--kv-blocks 1 --step-time 1 --no-async-scheduling" EVERY_WATCHER);
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        assert_near(json_number_at(run, "requests.completed", 0), 3, 0);
        assert_near(json_number_at(run, "requests.rejected", 0), 2, 0);
        assert_near(json_number_at(run, "latency_s.max", 0), 1 + 1 + 8, 1e-9);
    }
}

static void requests_at_one_instant_are_served_a_batch_a_step(void **state)
{
    Text rows = {.arena = *state};
    for (int i = 0; i < 10000; i++) {
        text_add(&rows, "0,10,1\n");
    }
    const cJSON *runs = runs_of(*state, text_string(&rows),
                                "--kv-blocks 1000 --step-time 1 --max-num-seqs 100 "
                                "--no-async-scheduling");
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        assert_near(json_number_at(run, "requests.completed", 0), 10000, 0);
        assert_near(json_number_at(run, "latency_s.max", 0), 100, 1e-9);
    }
}

static const char A_YEAR_APART[] = "0,10,1\n31536000,10,1\n";

static void a_year_between_two_requests_costs_no_time_or_precision(void **state)
{
    const cJSON *runs = runs_of(*state, A_YEAR_APART,
                                "--kv-blocks 10 --step-time 1us --no-async-scheduling --replicas 2 "
                                "--autoscale waiting=1 --autoscale-interval 0.1 "
                                "--router least-loaded --router-lag 1ms" EVERY_WATCHER);
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        assert_near(json_number_at(run, "latency_s.max", 0), 1e-6, 1e-15);
    }
}

static void every_study_passes_over_an_idle_year(void **state)
{
    static const char *const studies[] = {"capacity --slo 'ttft_s.p95<=1' --slo-window 1",
                                          "headroom", "tiers"};
    const char *trace = trace_of(*state, A_YEAR_APART);
    for (size_t i = 0; i < sizeof studies / sizeof *studies; i++) {
        const cJSON *result =
            command_json(*state, "%s --trace %s --model llama-3.1-8b --gpu h100-sxm --policy lru",
                         studies[i], trace);
        assert_near(json_number_at(result, "trace.rows", 0), 2, 0);
    }
}

static void steps_that_take_days_are_not_sampled_for_hours(void **state)
{
    command_refused(*state, "check the step time",
                    "tiers --preset chat --count 4 --model llama-3.1-8b --gpu h100-sxm "
                    "--step-time 1e6 --jobs 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_million_tokens_in_and_out_take_their_steps),
        ARENA_TEST(a_pool_of_one_block_serves_what_fits_in_turn),
        ARENA_TEST(requests_at_one_instant_are_served_a_batch_a_step),
        ARENA_TEST(a_year_between_two_requests_costs_no_time_or_precision),
        ARENA_TEST(every_study_passes_over_an_idle_year),
        ARENA_TEST(steps_that_take_days_are_not_sampled_for_hours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
