/* The fleet's options and output, and what it must show on Mooncake's trace. */
#include <string.h>

#include "sim/base/numbers.h"
#include "tests/support/command.h"

/* Requests of 10 steps of a second, one every 2 s. */
#define SMALL                                                                                      \
    "run --policy lru --kv-blocks 100 --step-time 1 --no-async-scheduling --prompt-tokens 30 "     \
    "--output-tokens 10 --count 20 --rate 0.5 --arrivals even "
#define TIERED SMALL "--kv-bytes-per-token 1KiB "

static double item_figure(const cJSON *run, const char *array, int index, const char *path)
{
    return figure_at(item_at(run, array, index), path);
}

static void mistakes_are_refused_with_their_remedy(void **state)
{
    static const char *const cases[][2] = {
        {"--router prefix_aware", "did you mean \"prefix-aware\""},
        {"--router skewed:shar=1", "it takes share, replica"},
        {"--router skewed:share=2", "from 0 to 1"},
        {"--router skewed:share=nan", "from 0 to 1"},
        {"--router skewed:share=1:share=0", "set twice"},
        {"--router skewed:replica=2 --replicas 2", "from 0 to 1"},
        {"--router random:fast", ":key=value"},
        {"--router recorded", "names no replica"},
        {"--low-water-blocks 101", "the pool (100)"},
        {"--low-water-blocks 10 --emergency-blocks 11", "must rise in this order"},
        {"--low-water-blocks 10 --recovery-blocks 9", "must rise in this order"},
        {"--autoscale cpu=5", "waiting, running, in-flight or kv-usage"},
        {"--autoscale kv-usage=80", "at most 100%"},
        {"--autoscale waiting=1 --autoscale waiting=2", "has a target already"},
        {"--autoscale waiting=1 --min-replicas 2", "replicas at the start (1)"},
        {"--replica-event join", "TIME:join"},
        {"--replica-event 5s:join:1", "TIME:join"},
        {"--replica-event soon:fail", "is not a time"},
        {"--replica-event 5s:fail:1", "from 0 to 0"},
        {"--tier dram", "KIND:SIZE"},
        {"--tier tape:1TB", "dram, nvme and nvme-of"},
        {"--tier dram:lots", "is not a size"},
        {"--tier dram:1GB:speed=1", "a tier takes latency"},
        {"--tier dram:1GB:bandwidth=0", "bandwidth must be from 1"},
        {"--tier dram:1GB:write=around", "through, selective, back or none"},
        {"--tier dram:1GB:latency=2ms:latency_p99=1ms", "the median"},
        {"--tier dram:1GB:rebuild=1m", "fail_at"},
        {"--tier dram:1GB:eviction=lur", "did you mean \"lru\""},
        {"--tier nvme-of:1TB --tier dram:1GB", "before the fleet-wide tier"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command_refused(*state, cases[i][1], TIERED "%s", cases[i][0]);
    }
}

/* A block of 16 tokens is then 2 MiB. */
static void with_no_model_a_token_is_taken_to_be_128_kib(void **state)
{
    const Ran ran = command_run(*state, SMALL "--tier dram:1GiB --json");
    assert_contains(ran.err, "--kv-bytes-per-token");
    assert_near(item_figure(first_run(ran.json), "tiers", 0, "capacity_blocks"), 512, 0);
    const cJSON *swapping = first_run(command_json(*state, SMALL "--preemption-mode swap"));
    assert_near(item_figure(swapping, "tiers", 0, "capacity_blocks"), 2048, 0);
}

static void settings_with_no_effect_are_warned_of(void **state)
{
    static const char *const cases[][2] = {
        {"--router-lag 1s", "never looks at the replicas"},
        {"--reaction-time 2s", "without --low-water-blocks"},
        {"--back-off 2s", "without --retries"},
        {"--startup-delay 1s", "without --autoscale"},
        {"--rate-limit-burst 5", "without --rate-limit"},
        {"--replica-event 1h:join", "after the last request"},
        {"--router session", "name no session"},
        {"--tier dram:1GB:write=none", "stays empty"},
        {"--tier dram:512", "give its size a unit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Ran ran = command_run(*state, TIERED "%s", cases[i][0]);
        assert_int_equal(ran.status, 0);
        assert_contains(ran.err, cases[i][1]);
    }
}

/* With one in flight, every fifth request finds the place free. */
static void shed_load_is_shown_beside_goodput(void **state)
{
    const char *command = SMALL "--max-concurrency 1 --slo 'ttft_s.p95<=2'";
    const cJSON *run = first_run(command_json(*state, "%s", command));
    assert_near(figure_at(run, "requests.completed"), 4, 0);
    assert_near(figure_at(run, "front_door.refusals.max_concurrency"), 16, 0);
    assert_near(item_figure(run, "classes", 0, "goodput_per_s"), 4 / 40.0, 1e-12);
    const char *const rows[] = {"\nOffered", "\nRejected", "\nTimed out", "\nRetried", "\nGoodput"};
    const Ran ran = command_run(*state, "%s", command);
    const Ran with_no_losses = command_run(*state, "%s --max-concurrency 0", command);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_contains(ran.out, rows[i]);
        assert_contains(with_no_losses.out, rows[i]);
    }
    assert_contains(ran.out, "Limited by  admission control: it turned away 16 attempts");
    assert_contains(ran.out, "16 of the 20 requests did not complete");
    assert_null(strstr(with_no_losses.out, "did not complete"));
}

static void no_table_shows_a_hit_rate_without_prefix_identity(void **state)
{
    const Ran ran = command_run(*state, TIERED "--replicas 2 --tier dram:1GB");
    assert_contains(ran.out, "lowest free");
    assert_null(strstr(ran.out, "hit rate  lowest"));
    assert_null(strstr(ran.out, "tokens hit"));
}

/* Two replicas for 48 s, each with 730 GiB at 1 a GiB-month, which is 1 an hour. */
static void cost_counts_gpus_and_tiers(void **state)
{
    const cJSON *run = first_run(command_json(
        *state, TIERED "--replicas 2 --gpu-price 3 --tier dram:730GiB:price=1:replication=2"));
    const double hours = 2 * 48 / 3600.0;
    assert_near(figure_at(run, "gpu_hours"), hours, 1e-12);
    assert_near(figure_at(run, "cost.total"), 4 * hours, 1e-12);
    assert_near(figure_at(run, "cost.per_million_output_tokens"), 4 * hours / 200 * 1e6, 1e-6);
    assert_near(figure_at(run, "cost.per_million_tokens"), 4 * hours / 800 * 1e6, 1e-6);
    assert_near(item_figure(run, "tiers", 0, "capacity_blocks"), 365 * 65536, 0);
    /* Each request fills 2 blocks of 16 KiB, and each is written twice. The run ends as the very
     * last block starts across the link. */
    assert_near(item_figure(run, "tiers", 0, "written_bytes"), 39 * 2 * 16384, 0);
    assert_near(item_figure(run, "tiers", 0, "iops"), 78 / 48.0, 1e-12);
}

static void events_before_the_first_arrival_are_counted(void **state)
{
    const char *trace =
        temporary_file(*state, "t.csv", "arrival_s,prompt_tokens,output_tokens\n10,30,5\n");
    const cJSON *run = first_run(command_json(
        *state,
        "run --trace %s --policy lru --kv-blocks 100 --step-time 1 --replicas 4 --replica-event "
        "0s:fail:0 --replica-event 2s:fail:1 --replica-event 3s:drain:2 --replica-event 4s:join",
        trace));
    assert_near(figure_at(run, "fleet.failed"), 2, 0);
    assert_near(figure_at(run, "fleet.drained"), 1, 0);
    assert_near(figure_at(run, "fleet.started"), 1, 0);
    assert_near(figure_at(run, "fleet.mean_replicas"), 2, 1e-12);
}

static void echoed_config_gives_the_same_result(void **state)
{
    const cJSON *result = command_json(
        *state, TIERED "--replicas 2 --router kv-cost:temperature=1 --router-lag 3s --retries 2 "
                       "--timeout 30s --rate-limit 0.4 --low-water-blocks 95 --tier nvme:1GB "
                       "--autoscale in-flight=1 --startup-delay 5 --replica-event 9s:fail:0");
    const char *path =
        temporary_file(*state, "again.json", json_print(*state, json_at(result, "config"), true));
    assert_string_equal(json_print(*state, command_json(*state, "run %s", path), false),
                        json_print(*state, result, false));
}

/* ---- On Mooncake's conversations, whose prompts all share their first block ---- */

static const cJSON *mooncake(Arena *arena, const char *options)
{
    const cJSON *run = first_run(command_json(
        arena, "run --trace %s --model llama-3.1-8b --gpu h100-sxm --replicas 8 --policy lru %s",
        shared_data(arena, "traces/mooncake-conversation.jsonl"), options));
    for (int i = 0; i < 8; i++) {
        assert_true(item_figure(run, "replicas", i, "requests") <=
                    figure_at(run, "requests.offered") / 4);
    }
    return run;
}

static void routers_and_dram_lift_mooncakes_hit_rate(void **state)
{
    const double plain = figure_at(mooncake(*state, ""), "prefix_hit_rate");
    const cJSON *aware = mooncake(*state, "--router prefix-aware");
    assert_true(figure_at(aware, "prefix_hit_rate") > plain);
    assert_true(figure_at(mooncake(*state, "--router kv-cost"), "prefix_hit_rate") > plain);
    const cJSON *dram = mooncake(*state, "--router prefix-aware --tier dram:2TiB");
    assert_true(figure_at(dram, "prefix_hit_rate") > 0.33 &&
                figure_at(dram, "prefix_hit_rate") < 0.375);
    assert_true(figure_at(dram, "ttft_s.mean") < figure_at(aware, "ttft_s.mean"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(mistakes_are_refused_with_their_remedy),
        ARENA_TEST(with_no_model_a_token_is_taken_to_be_128_kib),
        ARENA_TEST(settings_with_no_effect_are_warned_of),
        ARENA_TEST(shed_load_is_shown_beside_goodput),
        ARENA_TEST(no_table_shows_a_hit_rate_without_prefix_identity),
        ARENA_TEST(cost_counts_gpus_and_tiers),
        ARENA_TEST(events_before_the_first_arrival_are_counted),
        ARENA_TEST(echoed_config_gives_the_same_result),
        ARENA_TEST(routers_and_dram_lift_mooncakes_hit_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
