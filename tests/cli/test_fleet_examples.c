/* Each example of a fleet or an engine feature shows what its name says. */

#include "tests/support/command.h"

static const cJSON *example(Arena *arena, const char *name, const char *options)
{
    const cJSON *result = command_json(arena, "run scenarios/examples/%s.json %s", name, options);
    return first_run(result);
}

#define AT(run, path) figure_at(run, path)
#define OF_REPLICA(run, number, path) AT(item_at(run, "replicas", number), path)

static void cold_replica_misses_what_the_warm_ones_hit(void **state)
{
    const cJSON *run = example(*state, "cold-replica", "");
    assert_true(OF_REPLICA(run, 3, "prefix_hit_rate") <
                OF_REPLICA(run, 0, "prefix_hit_rate") - 0.1);
    const cJSON *without = example(*state, "cold-replica", "--replica-event none");
    assert_true(AT(run, "ttft_s.p95") > 2 * AT(without, "ttft_s.p95"));
}

static void skewed_routing_drowns_one_replica_and_the_marks_save_it(void **state)
{
    const cJSON *run = example(*state, "skewed-routing", "");
    assert_true(AT(run, "block_utilization.mean") < 0.6);
    assert_true(OF_REPLICA(run, 0, "preemptions") > 100);
    assert_near(OF_REPLICA(run, 0, "preemptions"), AT(run, "preemptions"), 0);
    const cJSON *marked = example(*state, "skewed-routing", "--low-water-blocks 400 --retries 2");
    assert_true(AT(marked, "preemptions") < AT(run, "preemptions") / 10);
    assert_true(AT(marked, "requests.within_slo") > AT(run, "requests.within_slo"));
}

static void burst_outruns_the_startup_delay(void **state)
{
    const cJSON *run = example(*state, "burst-autoscaler", "");
    assert_true(AT(run, "fleet.peak_replicas") > 2 && AT(run, "fleet.drained") > 0);
    const cJSON *instant = example(*state, "burst-autoscaler", "--startup-delay 0");
    assert_true(AT(run, "ttft_s.p95") > 2 && AT(instant, "ttft_s.p95") < 2);
}

static void cpu_offload_keeps_conversations(void **state)
{
    const cJSON *run = example(*state, "cpu-offload", "");
    const cJSON *without = example(*state, "cpu-offload", "--tier none");
    assert_true(AT(run, "prefix_hit_rate") > AT(without, "prefix_hit_rate") + 0.5);
    assert_true(AT(run, "ttft_s.mean") < AT(without, "ttft_s.mean") / 2);
}

static void swapping_spares_the_recompute(void **state)
{
    const cJSON *swap = example(*state, "swap-vs-recompute", "");
    const cJSON *recompute = example(*state, "swap-vs-recompute", "--preemption-mode recompute");
    assert_true(AT(swap, "swaps") > 100 && AT(recompute, "swaps") == 0);
    assert_true(AT(swap, "recomputed_tokens") < AT(recompute, "recomputed_tokens") / 10);
    assert_true(AT(swap, "output_tokens_per_s") > AT(recompute, "output_tokens_per_s"));
}

static void sixteen_adapters_wait_for_eight_places(void **state)
{
    const cJSON *run = example(*state, "16-adapters", "");
    const cJSON *roomy = example(*state, "16-adapters", "--max-loras 16");
    assert_string_equal(json_string_at(run, "limited_by", ""), "adapters");
    assert_near(AT(roomy, "adapter_loads"), 16, 0);
    assert_true(AT(roomy, "ttft_s.p95") < AT(run, "ttft_s.p95") / 10);
}

static void speculation_cuts_the_time_per_token(void **state)
{
    const cJSON *run = example(*state, "speculative-decoding", "");
    const cJSON *without = example(*state, "speculative-decoding", "--num-speculative-tokens 0");
    assert_true(AT(run, "draft_tokens.accepted") > 0 && AT(run, "draft_tokens.rejected") > 0);
    assert_true(AT(run, "tpot_s.p50") < 0.6 * AT(without, "tpot_s.p50"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(cold_replica_misses_what_the_warm_ones_hit),
        ARENA_TEST(skewed_routing_drowns_one_replica_and_the_marks_save_it),
        ARENA_TEST(burst_outruns_the_startup_delay),
        ARENA_TEST(cpu_offload_keeps_conversations),
        ARENA_TEST(swapping_spares_the_recompute),
        ARENA_TEST(sixteen_adapters_wait_for_eight_places),
        ARENA_TEST(speculation_cuts_the_time_per_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
