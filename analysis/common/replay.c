#include "analysis/common/replay.h"

#include "analysis/common/active_time.h"
#include "analysis/common/bottleneck.h"
#include "analysis/common/cost.h"
#include "analysis/common/fleet.h"
#include "analysis/common/verdict.h"
#include "sim/fleet/simulate.h"
#include "traces/transforms/stream.h"

enum {
    REQUESTS_PER_REPORT = 256
};

/* A source that reports how much of it has been read. */
typedef struct {
    KvsimSource inner;
    const Progress *progress;
    int64_t read, expected;
} Metered;

static KvsimNext metered_next(void *context, KvsimRequest *request, KvsimError *error)
{
    Metered *metered = context;
    if (++metered->read % REQUESTS_PER_REPORT == 0 && metered->read < metered->expected) {
        progress_report(metered->progress, (double)metered->read / (double)metered->expected);
    }
    return source_next(&metered->inner, request, error);
}

static bool metered_rewind(void *context, KvsimError *error)
{
    Metered *metered = context;
    metered->read = 0;
    return metered->inner.rewind(metered->inner.context, error);
}

static void free_result(void *result)
{
    kvsim_result_free(result);
}

bool replay_run(Arena *arena, const Replay *replay, const KvsimResult **result, KvsimError *error)
{
    const Traffic *traffic = replay->plan->traffic;
    Arena *scratch = arena_child(arena);
    Metered metered = {.inner = replay->source != NULL ? *replay->source
                                                       : traffic_source(scratch, traffic),
                       .progress = &replay->progress,
                       .expected = traffic_facts(traffic)->expected_requests};
    const KvsimSource source = replay->progress.report != NULL
                                   ? (KvsimSource){&metered, metered_next, metered_rewind}
                                   : metered.inner;
    KvsimConfig config = replay->plan->config;
    config.policy = replay->policy;
    config.steady_state = traffic_facts(traffic)->sessions > 0;
    config.threads = replay->threads;
    const KvsimObserver *observer =
        replay->stop != NULL ? early_stop_observer(replay->stop) : replay->observer;
    KvsimResult *fresh = fleet_simulate(scratch, &config, &source, observer, error);
    arena_destroy(scratch);
    if (fresh == NULL) {
        *result = NULL;
        return replay->stop != NULL && early_stop_has_fired(replay->stop);
    }
    /* A closed loop's pauses are part of its load. */
    fresh->idle_s = traffic_facts(traffic)->clients > 0 ? 0 : fresh->idle_s;
    /* A closed loop's queue stops growing at its number of clients. */
    fresh->overloaded &= traffic_facts(traffic)->clients == 0;
    *result = arena_defer(arena, free_result, fresh);
    return true;
}

static void add_counts(Arena *arena, cJSON *parent, const KvsimCounts *counts)
{
    cJSON *requests = json_add_object(arena, parent, "requests");
    json_add_integer(arena, requests, "offered", counts->offered);
    json_add_integer(arena, requests, "completed", counts->completed);
    json_add_integer(arena, requests, "rejected", counts->rejected);
    json_add_integer(arena, requests, "timed_out", counts->timed_out);
    json_add_integer(arena, requests, "retried", counts->retried);
    json_add_integer(arena, requests, "within_slo", counts->within_slo);
}

static void add_requests(Arena *arena, const KvsimResult *result, cJSON *run)
{
    add_counts(arena, run, &result->requests);
    cJSON *statuses = json_add_object(arena, run, "statuses");
    for (KvsimEnd end = 0; end < KVSIM_END_COUNT; end++) {
        json_add_integer(arena, statuses, kvsim_end_name(end), result->ends[end]);
    }
    json_add_integer(arena, run, "prompt_tokens", result->prompt_tokens);
    json_add_integer(arena, run, "cached_tokens", result->cached_tokens);
    json_add_integer(arena, run, "output_tokens", result->output_tokens);
}

static void add_memory(Arena *arena, const KvsimResult *result, cJSON *run)
{
    cJSON *blocks = json_add_object(arena, run, "block_utilization");
    json_add_number(arena, blocks, "mean", result->block_utilization_mean);
    json_add_number(arena, blocks, "peak", result->block_utilization_peak);
    json_add_number(arena, blocks, "cached", result->cached_share);
    json_add_number(arena, blocks, "reserved", result->reserved_share);
    json_add_integer(arena, run, "preemptions", result->preemptions);
    json_add_integer(arena, run, "swaps", result->swaps);
    json_add_integer(arena, run, "evictions", result->evictions);
    json_add_integer(arena, run, "failed_allocations", result->failed_allocations);
    json_add_integer(arena, run, "recomputed_tokens", result->recomputed_tokens);
    json_add_integer(arena, run, "reprefilled_tokens", result->reprefilled_tokens);
    json_add_number(arena, run, "prefix_hit_rate", result->prefix_hit_rate);
}

static void add_load(Arena *arena, const KvsimResult *result, cJSON *run)
{
    json_add_integer(arena, run, "peak_waiting", result->peak_waiting);
    json_add_integer(arena, run, "peak_running", result->peak_running);
    json_add_integer(arena, run, "steps", result->steps);
    json_add_number(arena, run, "output_tokens_per_s", result->output_tokens_per_s);
    json_add_number(arena, run, "goodput_per_s", result->goodput_per_s);
    json_add_number(arena, run, "gpu_busy", result->gpu_busy);
}

static void add_times(Arena *arena, const KvsimResult *result, cJSON *run)
{
    json_add_bool(arena, run, "exact_percentiles", result->exact_percentiles);
    result_add_distribution(arena, run, "queue_delay_s", &result->queue_delay_s);
    result_add_distribution(arena, run, "ttft_s", &result->ttft_s);
    result_add_distribution(arena, run, "client_ttft_s", &result->client_ttft_s);
    result_add_distribution(arena, run, "tpot_s", &result->tpot_s);
    result_add_distribution(arena, run, "itl_s", &result->itl_s);
    result_add_distribution(arena, run, "prefill_s", &result->prefill_s);
    result_add_distribution(arena, run, "decode_s", &result->decode_s);
    result_add_distribution(arena, run, "latency_s", &result->latency_s);
    cJSON *sessions = json_add_object(arena, run, "sessions");
    json_add_integer(arena, sessions, "completed", result->sessions.completed);
    result_add_distribution(arena, sessions, "duration_s", &result->sessions.duration_s);
}

static void add_features(Arena *arena, const KvsimEngine *engine, const KvsimResult *result,
                         cJSON *run)
{
    if (engine->max_loras > 0) {
        json_add_integer(arena, run, "adapter_loads", result->adapter_loads);
    }
    if (engine->num_speculative_tokens > 0) {
        cJSON *drafts = json_add_object(arena, run, "draft_tokens");
        json_add_integer(arena, drafts, "accepted", result->accepted_draft_tokens);
        json_add_integer(arena, drafts, "rejected", result->rejected_draft_tokens);
    }
    if (result->forecasts > 0) {
        cJSON *forecast = json_add_object(arena, run, "forecast");
        json_add_integer(arena, forecast, "count", result->forecasts);
        json_add_number(arena, forecast, "error_blocks", result->forecast_error_blocks);
        json_add_number(arena, forecast, "naive_error_blocks", result->naive_error_blocks);
    }
}

static void add_classes(Arena *arena, const KvsimResult *result, cJSON *run)
{
    cJSON *classes = json_add_array(arena, run, "classes");
    for (int32_t i = 0; i < result->class_count; i++) {
        const KvsimClassResult *of_class = &result->classes[i];
        cJSON *object = json_add_object(arena, classes, NULL);
        json_add_integer(arena, object, "priority", of_class->priority);
        add_counts(arena, object, &of_class->requests);
        json_add_number(arena, object, "goodput_per_s",
                        share_of((double)of_class->requests.within_slo, result->duration_s));
        result_add_distribution(arena, object, "ttft_s", &of_class->ttft_s);
        result_add_distribution(arena, object, "latency_s", &of_class->latency_s);
    }
}

static void add_objectives(Arena *arena, const Slos *slos, const KvsimResult *result, cJSON *run)
{
    cJSON *objectives = json_add_array(arena, run, "slo");
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        const double value = slo_figure(slo, result);
        cJSON *object = json_add_object(arena, objectives, NULL);
        json_add_string(arena, object, "objective", slo->text);
        json_add_number(arena, object, "value", value);
        json_add_bool(arena, object, "met", slo_is_met(slo, value));
    }
}

static void add_active(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run)
{
    const KvsimConfig *config = &plan->config;
    const Cost cost = cost_of(arena, plan, result);
    cJSON *active = json_add_object(arena, run, "active");
    json_add_number(arena, active, "duration_s", active_time_s(result));
    json_add_number(arena, active, "output_tokens_per_s",
                    active_rate_per_s(result, result->output_tokens));
    json_add_number(arena, active, "goodput_per_s",
                    active_rate_per_s(result, result->requests.within_slo));
    json_add_number(arena, active, "gpu_busy", active_share_of(config, result, result->gpu_busy));
    json_add_number(arena, active, "block_utilization",
                    active_share_of(config, result, result->block_utilization_mean));
    json_add_number(arena, active, "gpu_hours", cost.gpu_hours * cost.active_share);
    json_add_number(arena, active, "cost_per_million_tokens",
                    cost.per_million_tokens * cost.active_share);
    json_add_number(arena, active, "cost_per_million_output_tokens",
                    cost.per_million_output_tokens * cost.active_share);
    bottleneck_evidence_to_json(arena, config, result, active_paid_share(config, result), active);
}

void replay_to_json(Arena *arena, const Replay *replay, const KvsimResult *result, cJSON *run)
{
    const Plan *plan = replay->plan;
    json_add_string(arena, run, "policy", replay->policy);
    json_add_bool(arena, run, "sees_future", result->sees_future);
    json_add_integer(arena, run, "kv_blocks", plan->config.engine.kv_blocks);
    json_add_number(arena, run, "duration_s", result->duration_s);
    json_add_number(arena, run, "idle_s", result->idle_s);
    add_requests(arena, result, run);
    add_memory(arena, result, run);
    add_load(arena, result, run);
    add_times(arena, result, run);
    bottleneck_to_json(arena, &plan->config, result, run);
    add_features(arena, &plan->config.engine, result, run);
    add_classes(arena, result, run);
    fleet_to_json(arena, plan, result, run);
    add_objectives(arena, &plan->slos, result, run);
    add_active(arena, plan, result, run);
}
