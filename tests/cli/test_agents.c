/* The predictive policy and router on agents, whose working sets overflow the cache. */
#include "sim/base/text.h"
#include "tests/support/command.h"

#define AGENTS "scenarios/examples/agents.json --count 2500 "
#define RIVAL "lru:order=longest-prefix --max-num-seqs 2"

static const cJSON *agents(Arena *arena, const char *options, const char *policy)
{
    return first_run(command_json(arena, "run " AGENTS "%s --policy %s", options, policy));
}

static void assert_below(const cJSON *run, double factor, const cJSON *other, const char *path)
{
    if (!(figure_at(run, path) <= factor * figure_at(other, path))) {
        fail_msg("%s is %g, and may be %g times %g", path, figure_at(run, path), factor,
                 figure_at(other, path));
    }
}

static void real_agents_get_a_quarter_of_the_latency(void **state)
{
    const char *run = text_format(*state,
                                  "run --trace %s --model qwen3-30b-a3b --gpu h200 --max-model-len "
                                  "262144 --kv-blocks 46000 --clients 16 --policy",
                                  shared_data(*state, "traces/weka-agents.jsonl.gz"));
    const cJSON *lru = first_run(command_json(*state, "%s lru,predictive", run));
    assert_below(lru->next, 0.25, lru, "latency_s.mean");
    assert_below(lru->next, 1.25, lru, "ttft_s.p99");
    assert_below(lru->next, 1, first_run(command_json(*state, "%s " RIVAL, run)), "latency_s.mean");
}

static void admission_stops_the_thrashing_under_any_eviction_or_order(void **state)
{
    const cJSON *off = agents(*state, "",
                              "predictive:working_set=off,predictive,"
                              "predictive:eviction=lru,predictive:order=fcfs");
    for (const cJSON *on = off->next; on != NULL; on = on->next) {
        assert_below(on, 0.6, off, "latency_s.mean");
        assert_below(on, 0.7, off, "reprefilled_tokens");
        assert_near(figure_at(on, "requests.completed"), 2500, 0);
    }
}

static void nobody_is_held_while_a_tier_has_room_for_all(void **state)
{
    const cJSON *on = agents(*state, "--tier dram:4TiB", "predictive,predictive:working_set=off");
    assert_near(figure_at(on, "ttft_s.mean"), figure_at(on->next, "ttft_s.mean"), 0);
}

static void a_hit_in_a_tier_counts_as_cached(void **state)
{
    const cJSON *on =
        agents(*state, "--clients 32 --tier dram:160GiB", "predictive,predictive:tier_hits=off");
    assert_below(on, 0.9, on->next, "latency_s.mean");
}

/* With a tier, cached requests alone keep the GPU busy, so only fairness starts the others. */
static void fairness_bounds_the_wait_of_held_requests(void **state)
{
    const cJSON *lru =
        agents(*state, "--clients 40 --tier dram:200GiB", "lru,predictive,predictive:fairness=off");
    const cJSON *fair = lru->next;
    assert_below(fair, 0.8, fair->next, "ttft_s.max");
    assert_below(fair, 0.7, lru, "latency_s.mean");
}

static void expected_returns_improve_a_long_forecast(void **state)
{
    const cJSON *on =
        agents(*state, "", "predictive:horizon_s=30,predictive:horizon_s=30:expected_returns=off");
    assert_below(on, 1, on->next, "forecast.error_blocks");
    assert_true(figure_at(on, "forecast.error_blocks") <
                figure_at(on, "forecast.naive_error_blocks"));
}

static void the_router_spreads_working_sets_and_keeps_conversations_at_home(void **state)
{
    const char *fleet = "--count 6000 --clients 40 --replicas 4 --router";
    const cJSON *ours = agents(*state, text_format(*state, "%s predictive", fleet), "predictive");
    assert_below(ours, 0.95,
                 agents(*state, text_format(*state, "%s prefix-aware", fleet), "predictive"),
                 "latency_s.mean");
    assert_below(ours, 0.7, agents(*state, text_format(*state, "%s kv-cost", fleet), "predictive"),
                 "latency_s.mean");
}

/* ---- Tokens prefilled again ---- */

/* The pool holds 10 blocks of 16 tokens. The second prompt leaves 4 of the first one's 8. */
static void only_evicted_blocks_count_as_prefilled_again(void **state)
{
    const char *trace =
        temporary_file(*state, "trace.jsonl",
                       with_quotes(*state, "{'arrival_s':0,'prompt_tokens':128,'output_tokens':1,'"
                                           "segment_ids':[1],'segment_ends':[128]}\n"
                                           "{'arrival_s':10,'prompt_tokens':96,'output_tokens':1,'"
                                           "segment_ids':[2],'segment_ends':[96]}\n"
                                           "{'arrival_s':20,'prompt_tokens':150,'output_tokens':1,'"
                                           "segment_ids':[1],'segment_ends':[150]}\n"));
    const char *run = text_format(*state, "run --trace %s --step-time 1s --policy lru", trace);
    const cJSON *small = first_run(command_json(*state, "%s --kv-blocks 10", run));
    assert_near(figure_at(small, "cached_tokens"), 64, 0);
    assert_near(figure_at(small, "reprefilled_tokens"), 64, 0);
    assert_near(
        figure_at(first_run(command_json(*state, "%s --kv-blocks 20", run)), "reprefilled_tokens"),
        0, 0);
    assert_near(
        figure_at(first_run(command_json(*state, "%s --kv-blocks 10 --warmup-requests 2", run)),
                  "reprefilled_tokens"),
        64, 0);
}

static void they_are_the_hits_that_an_endless_pool_would_add(void **state)
{
    const cJSON *endless = agents(*state, "--clients 24 --kv-blocks 100000000", "lru");
    assert_near(figure_at(endless, "reprefilled_tokens"), 0, 0);
    const cJSON *runs = agents(*state, "--clients 24 --tier dram:100GiB", "lru,predictive");
    for (const cJSON *run = runs; run != NULL; run = run->next) {
        assert_true(figure_at(run, "reprefilled_tokens") > 0);
        assert_near(figure_at(run, "cached_tokens") + figure_at(run, "reprefilled_tokens"),
                    figure_at(endless, "cached_tokens"), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(real_agents_get_a_quarter_of_the_latency),
        ARENA_TEST(admission_stops_the_thrashing_under_any_eviction_or_order),
        ARENA_TEST(nobody_is_held_while_a_tier_has_room_for_all),
        ARENA_TEST(a_hit_in_a_tier_counts_as_cached),
        ARENA_TEST(fairness_bounds_the_wait_of_held_requests),
        ARENA_TEST(expected_returns_improve_a_long_forecast),
        ARENA_TEST(the_router_spreads_working_sets_and_keeps_conversations_at_home),
        ARENA_TEST(only_evicted_blocks_count_as_prefilled_again),
        ARENA_TEST(they_are_the_hits_that_an_endless_pool_would_add),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
