/* No policy that a server could run decides anything from what has not happened yet. */
#include <string.h>

#include "sim/base/numbers.h"
#include "tests/reference/difference.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"

enum {
    TRIALS_PER_POLICY = 8
};

static const TrialWatch MOMENTS = {.moments = true};

/* Cuts the trace at `row`, and goes on with other traffic, or on some seeds with none. The new
 * rows take their prompts from earlier ones, which tells a cheat what is worth keeping. */
static Trial with_another_future(Arena *arena, const Trial *trial, int32_t row)
{
    Trial changed = trial_copy(arena, trial);
    changed.count = trial->config.seed % 5 == 0 ? row : trial->count;
    for (int32_t i = row; i < changed.count; i++) {
        KvsimRequest *request = &changed.requests[i];
        const KvsimRequest *model = &trial->requests[(i * 7) % row];
        request->arrival_ns += random_trial_step_ns(trial) * (i - row);
        request->prompt_tokens = model->prompt_tokens;
        request->output_tokens = 1 + request->output_tokens / 2;
        request->segments = model->segments;
        request->segment_count = model->segment_count;
    }
    return changed;
}

static const char *later_rows_change_nothing_earlier(Arena *arena, const Trial *trial,
                                                     void *context)
{
    (void)context;
    int32_t row = trial->count * 2 / 3;
    while (row > 0 && trial->requests[row].follows) {
        row--;
    }
    if (row == 0) {
        return NULL;
    }
    const Trial changed = with_another_future(arena, trial, row);
    const TrialReplay before = trial_try(arena, trial, MOMENTS);
    const TrialReplay after = trial_try(arena, &changed, MOMENTS);
    int64_t run_end_ns = 0; /* a run that was cut short reports nothing after its last request */
    for (int32_t i = 0; i < after.count; i++) {
        run_end_ns = MAX(run_end_ns, after.outcomes[i].finish_ns);
    }
    return difference_before(arena, &before, &after,
                             MIN(trial->requests[row].arrival_ns, run_end_ns));
}

/* A segment that ended with the output still does, as its end would give the length away. */
static void lengthen_output(Arena *arena, KvsimRequest *request, int32_t tokens)
{
    const int32_t count = request->segment_count;
    const int32_t end_token = request->prompt_tokens + request->output_tokens;
    if (count > 0 && request->segments[count - 1].end_token == end_token) {
        KvsimSegment *segments = memcpy(ARENA_ARRAY(arena, KvsimSegment, count), request->segments,
                                        (size_t)count * sizeof(KvsimSegment));
        segments[count - 1].end_token += tokens;
        request->segments = segments;
    }
    request->output_tokens += tokens;
}

static const char *longer_output_changes_nothing_earlier(Arena *arena, const Trial *trial,
                                                         void *context)
{
    (void)context;
    const int32_t row = trial->count / 2;
    const int32_t more_tokens = 1 + (int32_t)(trial->config.seed % 61);
    Trial shorter = trial_copy(arena, trial);
    KvsimRequest *request = &shorter.requests[row];
    /* With no cap, an async scheduler is taken to know which token is the last. */
    const bool needs_cap = trial->config.engine.async_scheduling || request->max_tokens > 0;
    request->max_tokens = needs_cap ? request->output_tokens + more_tokens + 1 : 0;
    Trial longer = trial_copy(arena, &shorter);
    lengthen_output(arena, &longer.requests[row], more_tokens);
    const TrialReplay before = trial_try(arena, &shorter, MOMENTS);
    const TrialReplay after = trial_try(arena, &longer, MOMENTS);
    return before.failure != NULL
               ? before.failure
               : difference_before(arena, &before, &after, before.outcomes[row].finish_ns);
}

static void later_rows_change_no_earlier_decision(void **state)
{
    PolicyTexts names = every_live_policy(*state);
    const Property property = {every_policy_in_turn, later_rows_change_nothing_earlier, &names};
    property_holds(*state, property, TRIALS_PER_POLICY * (int64_t)names.count);
}

static void length_of_an_unfinished_output_changes_no_earlier_decision(void **state)
{
    PolicyTexts names = every_live_policy(*state);
    const Property property = {every_policy_in_turn, longer_output_changes_nothing_earlier, &names};
    property_holds(*state, property, TRIALS_PER_POLICY * (int64_t)names.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(later_rows_change_no_earlier_decision),
        ARENA_TEST(length_of_an_unfinished_output_changes_no_earlier_decision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
