/* The public traces: in full on the engine, and their first minutes on both simulators. */
#include <string.h>

#include "sim/base/hash.h"
#include "sim/base/map.h"
#include "tests/reference/worked.h"
#include "traces/trace.h"

static const char MOONCAKE[] = "traces/mooncake-conversation.jsonl";
static const char AZURE[] = "traces/azure-conv-2023.csv";

static Trial trial_from_trace(Arena *arena, const char *name, int32_t max_rows, int64_t kv_blocks)
{
    Trial trial = trial_of_full_size(kv_blocks);
    Trace *trace = NULL;
    KvsimError error;
    assert_ok(trace_load(arena, shared_data(arena, name), &(TraceOptions){0}, &trace, &error),
              &error);
    const KvsimSource source = trace_source(arena, trace);
    KvsimRequest row;
    while (trial.count < max_rows &&
           source.next(source.context, &row, &error) == KVSIM_NEXT_REQUEST) {
        if (row.segment_count > 0) {
            row.segments = memcpy(ARENA_ARRAY(arena, KvsimSegment, row.segment_count), row.segments,
                                  (size_t)row.segment_count * sizeof(KvsimSegment));
        }
        *trial_add(arena, &trial, 0, 0, 0) = row;
    }
    return trial;
}

static void assert_served_in_full(const Trial *trial, const KvsimResult *result, int32_t requests)
{
    int64_t output_tokens = 0;
    for (int32_t i = 0; i < trial->count; i++) {
        output_tokens += trial->requests[i].output_tokens;
    }
    assert_int_equal(result->requests.completed, requests);
    assert_int_equal(result->output_tokens, output_tokens);
}

static void both_traces_replay_in_full_under_memory_pressure(void **state)
{
    Trial mooncake = trial_from_trace(*state, MOONCAKE, INT32_MAX, 9000);
    Trial azure = trial_from_trace(*state, AZURE, INT32_MAX, 2587);
    mooncake.config.fleet.replicas = 4;
    azure.config.policy = "fifo";
    const KvsimResult *mooncake_result = trial_replay(*state, &mooncake).result;
    const KvsimResult *azure_result = trial_replay(*state, &azure).result;
    assert_served_in_full(&mooncake, mooncake_result, 12031);
    assert_served_in_full(&azure, azure_result, 19366);
    assert_true(mooncake_result->preemptions > 0 && azure_result->preemptions > 0);
    assert_int_equal(azure_result->cached_tokens, 0);
}

/* From the ids alone: the tokens that each prompt shares with earlier ones, in whole blocks. */
static int64_t tokens_seen_before(Arena *arena, const Trial *trial)
{
    const int32_t block_size = trial->config.engine.block_size;
    Map seen_up_to = {0};
    int64_t total = 0;
    for (int32_t i = 0; i < trial->count; i++) {
        const KvsimRequest *request = &trial->requests[i];
        int64_t shared = 0;
        uint64_t chain = 0;
        for (int32_t k = 0; k < request->segment_count; k++) {
            chain = hash_chain(chain, request->segments[k].id);
            int64_t *end_token = &map_put(arena, &seen_up_to, chain)->number;
            shared = MAX(shared, MIN(*end_token, request->segments[k].end_token));
            *end_token = MAX(*end_token, request->segments[k].end_token);
        }
        total += MIN(shared, request->prompt_tokens - 1) / block_size * block_size;
    }
    return total;
}

static void mooncake_hits_37_percent_in_a_pool_that_never_fills(void **state)
{
    const Trial trial = trial_from_trace(*state, MOONCAKE, INT32_MAX, 20000000);
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_int_equal(result->evictions, 0);
    assert_near(result->prefix_hit_rate, 0.37, 0.005);
    assert_int_equal(result->cached_tokens, tokens_seen_before(*state, &trial));
}

static void simulators_agree_on_the_start_of_each_trace(void **state)
{
    const char *const policies[] = {"lru", "fifo"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        Trial mooncake = trial_from_trace(*state, MOONCAKE, 150, 400);
        mooncake.config.engine.block_size = 384;
        mooncake.config.fleet.replicas = 2;
        mooncake.config.policy = policies[i];
        const KvsimResult *result = worked_replay(*state, &mooncake).result;
        assert_true(result->evictions > 0 && result->cached_tokens > 0);
    }
    const Trial azure = trial_from_trace(*state, AZURE, 200, 400);
    assert_true(worked_replay(*state, &azure).result->preemptions > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(both_traces_replay_in_full_under_memory_pressure),
        ARENA_TEST(mooncake_hits_37_percent_in_a_pool_that_never_fills),
        ARENA_TEST(simulators_agree_on_the_start_of_each_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
