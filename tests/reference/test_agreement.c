/* The engine against the reference simulator, on seeded random trials. */
#include <string.h>

#include "sim/base/numbers.h"
#include "tests/reference/difference.h"
#include "tests/reference/property.h"
#include "tests/reference/reference.h"

enum {
    TRIALS = 4000,
    FEWEST_TRIALS_REACHING = 10
};

static const char *const CORNER_NAMES[CORNER_COUNT] = {
    [CORNER_SHARED_BLOCK] = "a block shared by running requests",
    [CORNER_IDLE_HIT] = "a hit on an idle block",
    [CORNER_DUPLICATE] = "a duplicate block",
    [CORNER_OUTPUT_SHARED] = "a hit on another request's output",
    [CORNER_SELF_PREEMPTION] = "a request preempting itself",
    [CORNER_WITHDRAWN] = "tokens withdrawn from a batch",
    [CORNER_LOST_PLACE] = "the running pass losing its place",
    [CORNER_EMPTIED_BATCH] = "a batch emptied by preemption",
    [CORNER_FINISHED_IN_QUEUE] = "a victim finishing in the queue",
    [CORNER_WASTED_DECODE] = "a decode wasted after a stop token",
    [CORNER_WATERMARK] = "the watermark holding a request back",
    [CORNER_ADAPTER_SKIP] = "a request passed over for its adapter",
    [CORNER_LONG_STEADY_DECODE] = "a long quiet stretch of slowing steps",
    [CORNER_FOLLOWER_TIE] = "a follower tied with a trace row",
    [CORNER_ARRIVAL_AT_STEP_END] = "an arrival at the end of a step",
};

/* How many trials reached each situation. */
typedef struct {
    struct {
        const char *name;
        int64_t trials;
    } rows[2 * CORNER_COUNT];
    size_t next_row;
} Reach;

static void tally(Reach *reach, const char *name, bool reached)
{
    reach->rows[reach->next_row].name = name;
    reach->rows[reach->next_row++].trials += reached;
}

static bool hits_past_unaligned_segment(const Trial *trial, const TrialReplay *replay)
{
    for (int32_t i = 0; i < trial->count; i++) {
        const KvsimRequest *request = &trial->requests[i];
        if (request->segment_count > 0 &&
            request->segments[0].end_token % trial->config.engine.block_size != 0 &&
            request->segments[0].end_token < replay->outcomes[i].cached_tokens) {
            return true;
        }
    }
    return false;
}

static void tally_trial(Reach *reach, const Trial *trial, const TrialReplay *replay,
                        const Corners *corners)
{
    const KvsimEngine *engine = &trial->config.engine;
    const KvsimResult *result = replay->result;
    const bool preempted = result->preemptions > 0;
    const bool fifo = strcmp(trial->config.policy, "fifo") == 0;
    const bool churned = result->evictions > 0 && result->cached_tokens > 0;
    reach->next_row = 0;
    for (int corner = 0; corner < CORNER_COUNT; corner++) {
        tally(reach, CORNER_NAMES[corner], corners->times[corner] > 0);
    }
    tally(reach, "hits and evictions under lru", churned && !fifo);
    tally(reach, "hits and evictions under fifo", churned && fifo);
    tally(reach, "hits with a hash size unlike the block size",
          hits_past_unaligned_segment(trial, replay));
    tally(reach, "preemption under fcfs", preempted && !engine->priority_scheduling);
    tally(reach, "preemption under priority", preempted && engine->priority_scheduling);
    tally(reach, "preemption when async",
          preempted && engine->async_scheduling && !engine->prefill_first);
    tally(reach, "preemption when prefill goes first", preempted && engine->prefill_first);
    tally(reach, "preemption with state blocks", preempted && engine->state_blocks > 0);
    tally(reach, "preemption on several replicas", preempted && trial->config.fleet.replicas > 1);
    tally(reach, "a prompt over the length limit", result->ends[KVSIM_EXCEEDS_MODEL_LEN] > 0);
    tally(reach, "a prompt larger than the pool", result->ends[KVSIM_EXCEEDS_POOL] > 0);
    tally(reach, "a request outgrowing the pool", result->ends[KVSIM_OUTGREW_POOL] > 0);
}

static const char *agrees_with_reference(Arena *arena, const Trial *trial, void *reach)
{
    Corners corners = {0};
    const TrialReplay reference = reference_replay(arena, trial, &corners);
    const TrialReplay engine = trial_try(arena, trial, (TrialWatch){0});
    if (reference.failure == NULL) {
        tally_trial(reach, trial, &reference, &corners);
    }
    return difference_from_reference(arena, &engine, &reference);
}

static void engine_agrees_with_the_reference_in_every_corner(void **state)
{
    Reach reach = {0};
    property_holds(*state, (Property){.check = agrees_with_reference, .context = &reach}, TRIALS);
    int64_t fewest = INT64_MAX;
    for (size_t i = 0; i < reach.next_row; i++) {
        print_message("%9lld trials reached %s\n", (long long)reach.rows[i].trials,
                      reach.rows[i].name);
        fewest = MIN(fewest, reach.rows[i].trials);
    }
    assert_in_range(fewest, FEWEST_TRIALS_REACHING, INT64_MAX - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(engine_agrees_with_the_reference_in_every_corner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
