/* What must hold of any run, under every policy and with any engine feature. */
#include <gsl/gsl_sort.h>
#include <gsl/gsl_statistics.h>
#include <math.h>

#include "sim/base/numbers.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"

enum {
    RESTLESS_TRIALS = 200,
    TRIALS_PER_POLICY = 20
};

static int32_t full_output(const KvsimEngine *engine, const KvsimRequest *request)
{
    const int32_t capped = request->max_tokens > 0
                               ? MIN(request->output_tokens, request->max_tokens)
                               : request->output_tokens;
    return engine->max_model_len > 0 ? MIN(capped, engine->max_model_len - request->prompt_tokens)
                                     : capped;
}

static bool can_be_served(const KvsimEngine *engine, const KvsimRequest *request)
{
    const int32_t tokens_with_kv = request->prompt_tokens + full_output(engine, request) - 1;
    return full_output(engine, request) > 0 &&
           ceil_div(tokens_with_kv, engine->block_size) + engine->state_blocks <=
               engine->kv_blocks &&
           (engine->enable_chunked_prefill || tokens_with_kv <= engine->max_num_batched_tokens);
}

static const char *fault_in_outcome(const KvsimConfig *config, const KvsimRequest *request,
                                    const KvsimOutcome *outcome)
{
    const KvsimEngine *engine = &config->engine;
    const bool completed = outcome->end == KVSIM_COMPLETED;
    const bool turned_away =
        outcome->end == KVSIM_REFUSED ||
        (outcome->end == KVSIM_TIMED_OUT && config->fleet.clients.timeout_ns > 0) ||
        (outcome->end == KVSIM_NO_REPLICA && config->fleet.event_count > 0);
    REQUIRE(completed || turned_away || !can_be_served(engine, request));
    REQUIRE(outcome->attempt <= config->fleet.clients.retries);
    REQUIRE(outcome->arrival_ns <= outcome->finish_ns);
    REQUIRE(outcome->cached_tokens >= 0 && outcome->cached_tokens < request->prompt_tokens);
    REQUIRE(outcome->cached_tokens == 0 || request->segment_count > 0);
    REQUIRE(outcome->cached_tokens == 0 || engine->enable_prefix_caching);
    if (completed) {
        REQUIRE(outcome->output_tokens == full_output(engine, request));
        REQUIRE(outcome->arrival_ns <= outcome->scheduled_ns);
        REQUIRE(outcome->scheduled_ns < outcome->first_token_ns);
        REQUIRE((outcome->first_token_ns < outcome->finish_ns) == (outcome->output_tokens > 1));
    }
    return NULL;
}

static const char *fault_in_gauges(const KvsimEngine *engine, const KvsimGauges *gauges, bool last)
{
    REQUIRE(gauges->active_blocks >= 0 && gauges->reserved_blocks >= 0);
    REQUIRE(gauges->cached_blocks >= 0 && gauges->empty_blocks >= 0);
    REQUIRE(gauges->active_blocks + gauges->reserved_blocks + gauges->cached_blocks +
                gauges->empty_blocks ==
            engine->kv_blocks);
    REQUIRE(gauges->active_blocks <= gauges->peak_active_blocks);
    REQUIRE(gauges->active_blocks <= gauges->demand_blocks);
    REQUIRE(gauges->running <= engine->max_num_seqs);
    REQUIRE(!last || gauges->active_blocks + gauges->running + gauges->waiting == 0);
    REQUIRE(!last || gauges->reserved_blocks == 0);
    return NULL;
}

/* Each spell of a replica's service is cut to whole nanoseconds, so a share can be that much over.
 */
static bool at_most(const KvsimResult *result, double share, double max)
{
    const double spells = (double)(result->replica_count + result->fleet.started);
    return share >= 0 && (share - max) * result->replica_seconds <= 2e-9 * spells;
}

static const char *fault_in_totals(const TrialReplay *replay)
{
    const KvsimResult *result = replay->result;
    const KvsimCounts *counts = &result->requests;
    int64_t offered = 0;
    int64_t cached_tokens = 0;
    for (int32_t i = 0; i < replay->count; i++) {
        offered += !replay->outcomes[i].warmup;
        cached_tokens += replay->outcomes[i].warmup ? 0 : replay->outcomes[i].cached_tokens;
    }
    double wait_share = 0;
    for (int wait = KVSIM_WAIT_NONE + 1; wait < KVSIM_WAIT_COUNT; wait++) {
        wait_share += result->wait_share[wait];
    }
    int64_t tier_hit_tokens = 0;
    for (int level = 0; level < KVSIM_MAX_TIERS; level++) {
        tier_hit_tokens += result->tiers[level].hit_tokens;
    }
    REQUIRE(counts->offered == offered && result->cached_tokens == cached_tokens);
    REQUIRE(tier_hit_tokens <= cached_tokens);
    REQUIRE(counts->offered == counts->completed + counts->rejected + counts->timed_out);
    REQUIRE(counts->within_slo <= counts->completed);
    REQUIRE(result->gpu_busy >= 0 && result->gpu_busy <= 1);
    REQUIRE(at_most(result, wait_share, result->gpu_busy));
    REQUIRE(result->block_utilization_peak <= 1);
    REQUIRE(at_most(result, result->block_utilization_mean, result->block_utilization_peak));
    REQUIRE(result->reserved_share >= 0 && result->cached_share >= 0);
    REQUIRE(at_most(
        result, result->block_utilization_mean + result->reserved_share + result->cached_share, 1));
    return NULL;
}

static bool summarizes(const KvsimDistribution *distribution, double *values, size_t count)
{
    if (count == 0 || distribution->count != (int64_t)count) {
        return distribution->count == (int64_t)count;
    }
    gsl_sort(values, 1, count);
    const double figures[][2] = {
        {distribution->mean, gsl_stats_mean(values, 1, count)},
        {distribution->p50, gsl_stats_quantile_from_sorted_data(values, 1, count, 0.5)},
        {distribution->p90, gsl_stats_quantile_from_sorted_data(values, 1, count, 0.9)},
        {distribution->p95, gsl_stats_quantile_from_sorted_data(values, 1, count, 0.95)},
        {distribution->p99, gsl_stats_quantile_from_sorted_data(values, 1, count, 0.99)},
        {distribution->max, values[count - 1]},
    };
    bool close = true;
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        close &= fabs(figures[i][0] - figures[i][1]) <= 1e-9 * (1 + figures[i][1]);
    }
    return close;
}

static const char *fault_in_distributions(Arena *arena, const TrialReplay *replay)
{
    double *queue_delays_s = ARENA_ARRAY(arena, double, replay->count);
    double *ttfts_s = ARENA_ARRAY(arena, double, replay->count);
    double *latencies_s = ARENA_ARRAY(arena, double, replay->count);
    double *tpots_s = ARENA_ARRAY(arena, double, replay->count);
    size_t count = 0;
    size_t tpot_count = 0;
    for (int32_t i = 0; i < replay->count; i++) {
        const KvsimOutcome *outcome = &replay->outcomes[i];
        if (outcome->warmup || outcome->end != KVSIM_COMPLETED) {
            continue;
        }
        queue_delays_s[count] = ns_to_s(outcome->scheduled_ns - outcome->arrival_ns);
        ttfts_s[count] = ns_to_s(outcome->first_token_ns - outcome->arrival_ns);
        latencies_s[count++] = ns_to_s(outcome->finish_ns - outcome->arrival_ns);
        if (outcome->output_tokens > 1) {
            tpots_s[tpot_count++] = ns_to_s(outcome->finish_ns - outcome->first_token_ns) /
                                    (outcome->output_tokens - 1);
        }
    }
    REQUIRE(summarizes(&replay->result->queue_delay_s, queue_delays_s, count));
    REQUIRE(summarizes(&replay->result->ttft_s, ttfts_s, count));
    REQUIRE(summarizes(&replay->result->latency_s, latencies_s, count));
    REQUIRE(summarizes(&replay->result->tpot_s, tpots_s, tpot_count));
    return NULL;
}

static const char *fault_in_run(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    const KvsimEngine *engine = &trial->config.engine;
    const TrialWatch watch = {.sample_every_ns = 3 * random_trial_step_ns(trial)};
    const TrialReplay replay = trial_try(arena, trial, watch);
    const char *fault = replay.failure;
    for (int32_t i = 0; fault == NULL && i < trial->count; i++) {
        fault = fault_in_outcome(&trial->config, &trial->requests[i], &replay.outcomes[i]);
    }
    for (size_t i = 0; i < replay.samples.count; i++) {
        const KvsimSample *sample = &replay.samples.items[i];
        for (int32_t replica = 0; fault == NULL && replica < sample->replica_count; replica++) {
            fault =
                fault_in_gauges(engine, &sample->replicas[replica], i + 1 == replay.samples.count);
        }
    }
    fault = fault != NULL ? fault : fault_in_totals(&replay);
    return fault != NULL ? fault : fault_in_distributions(arena, &replay);
}

static void whatever_can_be_served_is_and_the_figures_add_up(void **state)
{
    PolicyTexts names = every_policy(*state);
    property_holds(*state, (Property){every_policy_in_turn, fault_in_run, &names},
                   TRIALS_PER_POLICY * (int64_t)names.count);
}

static void no_plugin_can_change_that(void **state)
{
    property_holds(*state, (Property){every_whim, fault_in_run, NULL}, RESTLESS_TRIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(whatever_can_be_served_is_and_the_figures_add_up),
        ARENA_TEST(no_plugin_can_change_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
