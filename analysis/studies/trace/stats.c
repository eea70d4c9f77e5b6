#include "analysis/studies/trace/stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/traffic/traffic.h"
#include "sim/base/text.h"
#include "traces/measures/arrival_span.h"
#include "traces/measures/burstiness.h"
#include "traces/measures/sharing.h"
#include "traces/transforms/reorder.h"

enum {
    MAX_COHORT_VALUES = 64, /* of one field; any more go together as "other" */
    ROWS_PER_REPORT = 1 << 16
};

static const struct {
    int32_t below_tokens;
    const char *name;
} length_bands[] = {{256, "under 256"},   {1024, "256 to 1K"},   {4096, "1K to 4K"},
                    {16384, "4K to 16K"}, {65536, "16K to 64K"}, {INT32_MAX, "64K and over"}};

typedef struct {
    int64_t value;
    int64_t requests, prompt_tokens, output_tokens;
} Tally;

typedef enum {
    BY_PRIORITY,
    BY_ADAPTER,
    BY_REPLICA,
    BY_COUNT
} CohortField;

typedef struct {
    Tally tallies[MAX_COHORT_VALUES], other;
    size_t count;
} CohortTallies;

typedef struct {
    Arena *arena;
    const Trace *trace;     /* may be NULL */
    const TraceFacts *file; /* NULL unless the traffic is one file as it is */

    /* Over every row. */
    Sample prompt_tokens, output_tokens;
    Burstiness arrivals;
    ArrivalSpan span;
    Tally bands[COUNT_OF(length_bands)];
    CohortTallies cohorts[BY_COUNT];

    /* Over the rows that are replayed. */
    int64_t replayed, warmup, turns;
    Map turns_by_session;
    Sharing sharing;
} Stats;

/* ---- Counting ---- */

static void tally_add(Tally *tally, const KvsimRequest *request)
{
    tally->requests++;
    tally->prompt_tokens += request->prompt_tokens;
    tally->output_tokens += request->output_tokens;
}

static Tally *tally_of(CohortTallies *cohorts, int64_t value)
{
    for (size_t i = 0; i < cohorts->count; i++) {
        if (cohorts->tallies[i].value == value) {
            return &cohorts->tallies[i];
        }
    }
    if (cohorts->count == MAX_COHORT_VALUES) {
        return &cohorts->other;
    }
    cohorts->tallies[cohorts->count].value = value;
    return &cohorts->tallies[cohorts->count++];
}

static void count_row(Stats *stats, const KvsimRequest *request)
{
    sample_add(stats->arena, &stats->prompt_tokens, request->prompt_tokens);
    sample_add(stats->arena, &stats->output_tokens, request->output_tokens);
    burstiness_add(&stats->arrivals, request->arrival_ns);
    arrival_span_add(stats->arena, &stats->span, request);
    size_t band = 0;
    while (request->prompt_tokens >= length_bands[band].below_tokens) {
        band++;
    }
    tally_add(&stats->bands[band], request);
    tally_add(tally_of(&stats->cohorts[BY_PRIORITY], request->priority), request);
    tally_add(tally_of(&stats->cohorts[BY_ADAPTER], (int64_t)request->adapter), request);
    tally_add(tally_of(&stats->cohorts[BY_REPLICA], MAX(request->replica, -1)), request);
}

static void count_replayed(Stats *stats, const KvsimRequest *request)
{
    stats->replayed++;
    stats->warmup += request->warmup;
    if (request->session != 0) {
        stats->turns++;
        map_put(stats->arena, &stats->turns_by_session, request->session)->number++;
    }
    sharing_add(&stats->sharing, request);
}

static bool count_failed_too(Stats *stats, KvsimError *error)
{
    KvsimSource source = trace_source_with_failed(stats->arena, stats->trace);
    if (stats->file->followers > 0) {
        source = with_followers_timed(stats->arena, with_estimates(stats->arena, source));
    }
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        count_row(stats, &request);
    }
    return next == KVSIM_NEXT_END;
}

static bool count_traffic(Stats *stats, const Study *study, const Traffic *traffic,
                          KvsimError *error)
{
    const bool has_failed = stats->file != NULL && stats->file->failed > 0;
    const double expected = (double)traffic_facts(traffic)->expected_requests;
    const KvsimSource source = traffic_timed_source(stats->arena, traffic);
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        count_replayed(stats, &request);
        if (!has_failed) {
            count_row(stats, &request);
        }
        if (stats->replayed % ROWS_PER_REPORT == 0) {
            progress_report(&study->progress, MIN(share_of((double)stats->replayed, expected), 1));
        }
    }
    return next == KVSIM_NEXT_END && (!has_failed || count_failed_too(stats, error));
}

/* ---- The result ---- */

static cJSON *add_sample(Arena *arena, cJSON *parent, const char *key, Sample *sample)
{
    const KvsimDistribution summary = sample_summary(arena, sample, 1);
    result_add_distribution(arena, parent, key, &summary);
    cJSON *object = cJSON_GetObjectItemCaseSensitive(parent, key);
    json_add_integer(arena, object, "min", sample_histogram(sample)->min);
    json_add_number(arena, object, "sum", (double)sample_histogram(sample)->sum);
    return object;
}

static void add_counts(Stats *stats, cJSON *result)
{
    Arena *arena = stats->arena;
    const TraceFacts none = {0};
    const TraceFacts *file = stats->file != NULL ? stats->file : &none;
    json_add_integer(arena, result, "requests", stats->arrivals.arrivals);
    json_add_integer(arena, result, "replayed", stats->replayed);
    json_add_integer(arena, result, "failed", file->failed);
    json_add_integer(arena, result, "rate_limited", file->rate_limited);
    json_add_integer(arena, result, "bad_rows", file->bad_rows);
    json_add_integer(arena, result, "filtered", file->filtered);
    json_add_integer(arena, result, "gateway_hits", file->gateway_hits);
    json_add_integer(arena, result, "out_of_order", file->out_of_order);
    json_add_integer(arena, result, "warmup", stats->warmup);
    json_add_number(arena, add_sample(arena, result, "prompt_tokens", &stats->prompt_tokens),
                    "sum_as_written",
                    stats->file != NULL ? (double)file->written_prompt_tokens
                                        : (double)sample_histogram(&stats->prompt_tokens)->sum);
    add_sample(arena, result, "output_tokens", &stats->output_tokens);
    json_add_bool(arena, result, "exact_percentiles", sample_is_exact(&stats->prompt_tokens));
}

static void add_arrivals(const Stats *stats, cJSON *result)
{
    Arena *arena = stats->arena;
    const Burstiness *arrivals = &stats->arrivals;
    const bool timed = stats->file == NULL || stats->file->has_times;
    const double duration_s = timed ? ns_to_s(arrivals->last_ns - arrivals->first_ns) : NAN;
    const double rate_per_s = duration_s > 0 ? (double)arrivals->arrivals / duration_s : NAN;
    json_add_number(arena, result, "duration_s", duration_s);
    json_add_number(arena, result, "requests_per_s", rate_per_s);
    const double active_s = ns_to_s(arrival_span_active_ns(&stats->span));
    json_add_number(arena, result, "idle_s", ns_to_s(stats->span.idle_ns));
    json_add_number(arena, result, "active_requests_per_s",
                    active_s > 0 ? (double)stats->span.requests / active_s : NAN);
    cJSON *burstiness = json_add_object(arena, result, "burstiness");
    json_add_number(arena, burstiness, "gap_cv", burstiness_gap_cv(arrivals));
    json_add_number(arena, burstiness, "tied_share",
                    timed ? share_of((double)arrivals->tied, (double)arrivals->arrivals) : NAN);
    cJSON *peaks = json_add_array(arena, burstiness, "peaks");
    for (size_t i = 0; i < BURST_WINDOWS && 2 * (double)burst_window_s[i] <= duration_s; i++) {
        const double peak_per_s =
            (double)arrivals->windows[i].max_requests / (double)burst_window_s[i];
        cJSON *peak = json_add_object(arena, peaks, NULL);
        json_add_integer(arena, peak, "window_s", burst_window_s[i]);
        json_add_number(arena, peak, "requests_per_s", peak_per_s);
        json_add_number(arena, peak, "over_mean", peak_per_s / rate_per_s);
    }
}

static void add_cohort(const Stats *stats, cJSON *cohorts, const char *field, const char *value,
                       const Tally *tally)
{
    Arena *arena = stats->arena;
    if (tally->requests == 0) {
        return;
    }
    cJSON *cohort = json_add_object(arena, cohorts, NULL);
    json_add_string(arena, cohort, "field", field);
    json_add_string(arena, cohort, "value", value);
    json_add_integer(arena, cohort, "requests", tally->requests);
    json_add_number(arena, cohort, "share",
                    share_of((double)tally->requests, (double)stats->arrivals.arrivals));
    json_add_integer(arena, cohort, "prompt_tokens", tally->prompt_tokens);
    json_add_integer(arena, cohort, "output_tokens", tally->output_tokens);
}

static const char *value_name(const Stats *stats, CohortField field, int64_t value)
{
    if (field != BY_ADAPTER) {
        return field == BY_REPLICA && value < 0
                   ? "none"
                   : text_format(stats->arena, "%lld", (long long)value);
    }
    const char *name =
        stats->trace != NULL ? trace_adapter_name(stats->trace, (uint64_t)value) : NULL;
    return value == 0     ? "none"
           : name != NULL ? name
                          : text_format(stats->arena, "%llu", (unsigned long long)value);
}

static int by_value(const void *a, const void *b)
{
    const int64_t first = ((const Tally *)a)->value;
    const int64_t second = ((const Tally *)b)->value;
    return (first > second) - (first < second);
}

/* The file's own labels, such as its models, with each field's values together. */
static void add_labels(const Stats *stats, cJSON *cohorts)
{
    const TraceCohort *labels = stats->file->cohorts.items;
    const size_t count = stats->file->cohorts.count;
    bool *added = ARENA_ARRAY(stats->arena, bool, count);
    for (size_t first = 0; first < count; first++) {
        for (size_t i = first; i < count; i++) {
            const TraceCohort *label = &labels[i];
            if (!added[i] && strcmp(label->field, labels[first].field) == 0) {
                added[i] = true;
                add_cohort(
                    stats, cohorts, label->field, label->value,
                    &(Tally){0, label->requests, label->prompt_tokens, label->output_tokens});
            }
        }
    }
}

static void add_cohorts(Stats *stats, cJSON *result)
{
    static const char *const fields[BY_COUNT] = {"priority", "adapter", "replica"};
    cJSON *cohorts = json_add_array(stats->arena, result, "cohorts");
    for (size_t i = 0; i < COUNT_OF(length_bands); i++) {
        add_cohort(stats, cohorts, "prompt_tokens", length_bands[i].name, &stats->bands[i]);
    }
    if (stats->file != NULL) {
        add_labels(stats, cohorts);
    }
    for (CohortField field = BY_PRIORITY; field < BY_COUNT; field++) {
        CohortTallies *group = &stats->cohorts[field];
        qsort(group->tallies, group->count, sizeof(Tally), by_value);
        for (size_t i = 0; group->count > 1 && i < group->count; i++) {
            add_cohort(stats, cohorts, fields[field],
                       value_name(stats, field, group->tallies[i].value), &group->tallies[i]);
        }
        add_cohort(stats, cohorts, fields[field], "other", &group->other);
    }
}

static void add_reuse(const Stats *stats, bool has_identity, cJSON *result)
{
    Arena *arena = stats->arena;
    const Map *sessions = &stats->turns_by_session;
    Sample *turns = ARENA_NEW(arena, Sample);
    for (size_t i = 0; i < sessions->capacity; i++) {
        if (sessions->slots[i].used) {
            sample_add(arena, turns, sessions->slots[i].value.number);
        }
    }
    cJSON *conversations = json_add_object(arena, result, "conversations");
    json_add_integer(arena, conversations, "count", (int64_t)sessions->count);
    json_add_integer(arena, conversations, "requests", stats->turns);
    add_sample(arena, conversations, "turns", turns);
    json_add_number(arena, result, "best_prefix_hit_rate",
                    has_identity ? sharing_hit_rate(&stats->sharing) : NAN);
    json_add_number(arena, result, "logged_hit_rate",
                    stats->file != NULL && stats->file->logged_prompt_tokens > 0
                        ? (double)stats->file->logged_cached_tokens /
                              (double)stats->file->logged_prompt_tokens
                        : NAN);
    json_add_integer(arena, result, "unique_kv_tokens", stats->sharing.unique_tokens);
    json_add_integer(arena, result, "unique_prompt_tokens",
                     stats->sharing.prompt_tokens - stats->sharing.found_tokens);
}

static void add_notes(const Stats *stats, const TrafficFacts *facts, Notes *notes)
{
    if (facts->has_followers) {
        notes_add(notes, "Some requests wait for another to end. Their times, and so the duration "
                         "and the rates, are estimates.");
    }
    if (stats->trace != NULL && stats->file == NULL) {
        notes_add(notes, "These figures are of the requests that come out of the transforms.");
    }
    if (!facts->has_identity) {
        notes_add(notes, "There is no prefix identity, so reuse cannot be measured. "
                         "--assume-hit-rate makes some up.");
    }
}

bool trace_stats_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Notes notes = {.arena = arena};
    Traffic *traffic = NULL;
    if (!traffic_open(arena, study->scenario, NULL, &notes, &traffic, error)) {
        return false;
    }
    traffic_warn_of_false_bursts(traffic, &notes);
    const TrafficFacts *facts = traffic_facts(traffic);
    Stats *stats = ARENA_NEW(arena, Stats);
    stats->arena = stats->sharing.arena = arena;
    stats->trace = traffic_trace(traffic);
    stats->file = facts->transformed ? NULL : trace_facts(stats->trace);
    stats->span = arrival_span_start(facts->time_step_ns);
    if (!count_traffic(stats, study, traffic, error)) {
        return false;
    }
    arrival_span_finish(arena, &stats->span);
    *result = result_create(arena, "trace stats", study->scenario);
    json_add_string(arena, *result, "format", facts->format);
    traffic_describe(arena, traffic, json_add_object(arena, *result, "trace"));
    add_counts(stats, *result);
    add_arrivals(stats, *result);
    add_reuse(stats, facts->has_identity, *result);
    add_cohorts(stats, *result);
    add_notes(stats, facts, &notes);
    notes_to_json(arena, &notes, *result);
    return true;
}
