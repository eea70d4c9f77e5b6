#include "analysis/studies/calibration/evidence.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "analysis/common/replay.h"
#include "scenarios/hardware/engine.h"
#include "scenarios/parse/quantity.h"
#include "scenarios/parse/unused.h"
#include "sim/base/text.h"
#include "traces/transforms/stream.h"

static const double FULL_POOL_SHARE = 0.9;

enum {
    MAX_POINTS_OBSERVED = 1000
};
static const char THROUGHPUT[] = "output_tokens_per_s";

/* ---- Summary points ---- */

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && isblank((unsigned char)text[length - 1])) {
        text[--length] = '\0';
    }
    return text;
}

static bool is_time_figure(Arena *arena, const char *key)
{
    Slo slo;
    KvsimError ignored;
    return slo_parse(arena, text_format(arena, "%s<=1", key), &slo, &ignored) &&
           slo.statistic != NULL && strcmp(slo.path, key) == 0;
}

static bool add_figure(Arena *arena, Measurement *measurement, const char *key, const char *text,
                       KvsimError *error)
{
    const bool is_time = strcmp(key, THROUGHPUT) != 0;
    if (is_time && !is_time_figure(arena, key)) {
        return FAIL(error,
                    "\"%.60s\" is no figure; write ttft_s, client_ttft_s, tpot_s, itl_s or "
                    "latency_s with .mean, "
                    ".p50, .p90, .p95 or .p99, or %s",
                    key, THROUGHPUT);
    }
    ObservedFigure figure = {.key = key};
    if (!quantity_parse(is_time ? OPTION_TIME : OPTION_NUMBER, text, &figure.value, error)) {
        return false;
    }
    VECTOR_PUSH(arena, &measurement->figures, figure);
    return (figure.value >= 1e-9 && figure.value <= 1e9) ||
           FAIL(error, "%s must be from 1e-9 to 1e9", key);
}

static bool looks_like_figure(const char *key)
{
    static const char *const starts[] = {"ttft", "client_ttft", "tpot",
                                         "itl",  "latency",     THROUGHPUT};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(key, starts[i])) {
            return true;
        }
    }
    return strchr(key, '.') != NULL;
}

static bool read_point(Arena *arena, const Scenario *base, const char *text, const Traffic *earlier,
                       Measurement *measurement, KvsimError *error)
{
    Scenario *scenario = scenario_copy(arena, base);
    Text load = {.arena = arena};
    size_t count = 0;
    char **pairs = text_split(arena, text, ',', &count);
    for (size_t i = 0; i < count; i++) {
        char *equals = strchr(pairs[i], '=');
        if (equals == NULL) {
            return FAIL(error, "write KEY=VALUE pairs between commas: rate=2,latency_s.p95=8.5");
        }
        *equals = '\0';
        const char *key = trimmed(pairs[i]);
        const char *value = trimmed(equals + 1);
        if (looks_like_figure(key) ? !add_figure(arena, measurement, key, value, error)
                                   : !scenario_set(scenario, key, value, error)) {
            return false;
        }
        if (!looks_like_figure(key)) {
            text_add(&load, "%s%s=%s", load.length > 0 ? "," : "", key, value);
        }
    }
    measurement->load = text_string(&load);
    if (measurement->figures.count == 0) {
        return FAIL(error, "it has no measurement; add one, such as latency_s.p95=8.5");
    }
    return plan_build(arena, scenario, earlier, &measurement->plan, error);
}

static bool read_points(Arena *arena, const Scenario *scenario, Evidence *evidence,
                        KvsimError *error)
{
    size_t count = 0;
    const OptionValue *points = scenario_items(scenario, "observed", &count);
    if (scenario_has(scenario, "rows")) {
        return FAIL(error,
                    "--rows picks a trace's own timings, which --observed replaces; give one");
    }
    if (count > MAX_POINTS_OBSERVED) {
        return FAIL(error, "--observed takes at most %d points", MAX_POINTS_OBSERVED);
    }
    for (size_t i = 0; i < count; i++) {
        Measurement measurement = {0};
        const Traffic *earlier = i > 0 ? evidence->items[0].plan.traffic : NULL;
        if (!read_point(arena, scenario, points[i].text, earlier, &measurement, error)) {
            error_prefix(error, "--observed %.200s", points[i].text);
            return false;
        }
        VECTOR_PUSH(arena, evidence, measurement);
    }
    return true;
}

/* ---- A trace's own timings ---- */

static bool read_row_range(Arena *arena, const char *text, double range[2], KvsimError *error)
{
    size_t count = 0;
    char **ends = text_split(arena, text != NULL ? text : ":", ':', &count);
    range[0] = 0;
    range[1] = INFINITY;
    bool valid = count == 2;
    for (size_t i = 0; valid && i < 2; i++) {
        valid = ends[i][0] == '\0' || quantity_parse(OPTION_INTEGER, ends[i], &range[i], error);
    }
    return (valid && range[0] >= 0 && range[0] < range[1]) ||
           FAIL(error,
                "--rows must be FIRST:END with FIRST below END, such as 0:150, :150 or 150:");
}

/* A trace without times has to be told its rate. */
static bool refuse_other_arrivals(Arena *arena, const Plan *plan, KvsimError *error)
{
    const Trace *trace = traffic_trace(plan->traffic);
    const bool has_times = trace != NULL && trace_facts(trace)->has_times;
    return refuse_unused(arena, plan->scenario,
                         has_times ? "rate rate-scale loop mix" : "rate-scale loop mix",
                         "changes the load that the trace's timings were measured under; leave "
                         "it out, or give what was measured with --observed",
                         error);
}

static double seconds_or_nan(int64_t time_ns)
{
    return time_ns > 0 ? ns_to_s(time_ns) : NAN;
}

static bool read_timings(Arena *arena, const double range[2], Measurement *measurement,
                         KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    const KvsimSource source = traffic_source(scratch, measurement->plan.traffic);
    KvsimRequest request;
    KvsimNext next = KVSIM_NEXT_REQUEST;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        const KvsimObserved *observed = &request.observed;
        if (request.has_observed && !request.warmup &&
            MAX(observed->ttft_ns, observed->latency_ns) > 0 && (double)request.id >= range[0] &&
            (double)request.id < range[1]) {
            map_put(arena, &measurement->timing_of_row, (uint64_t)request.id)->number =
                (int64_t)measurement->timings.count;
            VECTOR_PUSH(
                arena, &measurement->timings,
                (Timing){observed->queue_delay_ns >= 0 ? ns_to_s(observed->queue_delay_ns) : NAN,
                         seconds_or_nan(observed->ttft_ns), seconds_or_nan(observed->latency_ns),
                         request.prompt_tokens, request.output_tokens});
        }
    }
    arena_destroy(scratch);
    return next == KVSIM_NEXT_END;
}

static bool read_trace(Arena *arena, const Scenario *scenario, Evidence *evidence,
                       KvsimError *error)
{
    Measurement measurement = {.load = ""};
    double range[2];
    if (!read_row_range(arena, scenario_text(scenario, "rows"), range, error) ||
        !plan_build(arena, scenario, NULL, &measurement.plan, error) ||
        !refuse_other_arrivals(arena, &measurement.plan, error) ||
        !read_timings(arena, range, &measurement, error)) {
        return false;
    }
    VECTOR_PUSH(arena, evidence, measurement);
    return measurement.timings.count > 0 ||
           FAIL(error,
                "no request%s has an observed_ttft_s or an observed_latency_s. Add those to the "
                "trace, or give a summary such as --observed rate=2,latency_s.p95=8.5",
                scenario_has(scenario, "rows") ? " within --rows" : "");
}

bool evidence_read(Arena *arena, const Scenario *scenario, Notes *notes, Evidence *evidence,
                   KvsimError *error)
{
    *evidence = (Evidence){0};
    size_t points = 0;
    scenario_items(scenario, "observed", &points);
    if (!(points > 0 ? read_points : read_trace)(arena, scenario, evidence, error)) {
        return false;
    }
    for (size_t i = 0; i < evidence->count; i++) {
        notes_merge(notes, &evidence->items[i].plan.notes);
    }
    const Plan *plan = &evidence->items[0].plan;
    if (plan->policies.count > 1 && scenario_given(scenario, "policy")) {
        notes_add(notes, "The server is taken to have run %s, the first policy named.",
                  plan->config.policy);
    }
    return true;
}

size_t evidence_count_figures(const Evidence *evidence, const char *part)
{
    size_t count = 0;
    for (size_t m = 0; m < evidence->count; m++) {
        for (size_t i = 0; i < evidence->items[m].figures.count; i++) {
            count += strstr(evidence->items[m].figures.items[i].key, part) != NULL;
        }
    }
    return count;
}

const Scenario *evidence_scenario(Arena *arena, const Evidence *evidence, const Scenario *scenario)
{
    const Measurement *first = &evidence->items[0];
    if (first->timings.count > 0) {
        return first->plan.scenario;
    }
    Scenario *shared = scenario_copy(arena, scenario);
    engine_apply_preset(shared);
    return shared;
}

/* ---- Replaying ---- */

typedef struct {
    const Measurement *measurement;
    Timing *timings;
} Collector;

static bool collect_timing(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    const Collector *collector = context;
    const MapValue *slot = map_find(&collector->measurement->timing_of_row, (uint64_t)outcome->id);
    if (slot != NULL && outcome->end == KVSIM_COMPLETED) {
        collector->timings[slot->number] =
            (Timing){ns_to_s(outcome->scheduled_ns - outcome->arrival_ns),
                     ns_to_s(outcome->first_token_ns - outcome->arrival_ns),
                     ns_to_s(outcome->finish_ns - outcome->arrival_ns), outcome->prompt_tokens,
                     outcome->output_tokens};
    }
    return true;
}

bool measurement_replay(Arena *arena, const Measurement *measurement, const Correction *correction,
                        Simulated *simulated, KvsimError *error)
{
    simulated->figures = ARENA_ARRAY(arena, double, measurement->figures.count);
    simulated->timings = ARENA_ARRAY(arena, Timing, measurement->timings.count);
    for (size_t i = 0; i < measurement->timings.count; i++) {
        simulated->timings[i] = (Timing){NAN, NAN, NAN, 0, 0};
    }
    const Plan plan = correction != NULL ? plan_corrected(arena, &measurement->plan, correction)
                                         : measurement->plan;
    Collector collector = {measurement, simulated->timings};
    const KvsimObserver observer = {.context = &collector, .request_ended = collect_timing};
    const Replay replay = {.plan = &plan, .policy = plan.config.policy, .observer = &observer};
    Arena *scratch = arena_child(arena);
    const KvsimResult *result = NULL;
    if (!replay_run(scratch, &replay, &result, error)) {
        return false;
    }
    simulated->pool_filled = result->block_utilization_peak > FULL_POOL_SHARE;
    cJSON *run = json_object(scratch);
    replay_to_json(scratch, &replay, result, run);
    for (size_t i = 0; i < measurement->figures.count; i++) {
        simulated->figures[i] = json_number_at(run, measurement->figures.items[i].key, NAN);
    }
    arena_destroy(scratch);
    return true;
}

double timing_tpot_s(const Timing *timing)
{
    const double decode_s = timing->latency_s - timing->ttft_s;
    return timing->output_tokens > 1 && decode_s > 0 ? decode_s / (timing->output_tokens - 1) : NAN;
}
