#include "traces/generator/fit.h"

#include <math.h>

#include "traces/generator/workload.h"
#include "traces/measures/arrival_span.h"
#include "traces/measures/sharing.h"
#include "traces/source.h"

enum {
    LENGTH_STEP_BITS = 3, /* 8 bins to a doubling: a length is within 12.5% of its bin's mean */
    LENGTH_BINS = 32 << LENGTH_STEP_BITS,
    GAP_VALUES = 32,
    /* The rate's course is a staircase, whose steps each hold enough requests to show more than
     * chance. Burstiness is what is left between neighbouring short windows. */
    REQUESTS_PER_STEP = 500,
    MAX_STEPS = 336,
    REQUESTS_PER_WINDOW = 20,
    TIME_STEPS_PER_WINDOW = 10,
    MIN_WINDOWS = 8
};

/* The requests whose prompts fall in one bin, and outputs in one. */
typedef struct {
    int64_t requests, prompt_tokens, output_tokens;
} LengthBin;

typedef LengthBin LengthTable[LENGTH_BINS][LENGTH_BINS];

/* What the first pass finds. */
typedef struct {
    ArrivalSpan arrivals;
    int64_t requests, span_ns; /* without the idle gaps */
    int32_t common_tokens;
    double hit_rate;
} Outline;

/* Counts requests in windows, and how much each count differs from the one before. */
typedef struct {
    int64_t window_ns;
    int64_t window, count, last_count;
    double squared_changes, counted;
} Unevenness;

static double rounded(double value, double digits)
{
    const double unit = value > 0 ? pow(10, digits - ceil(log10(value))) : 1;
    return unit >= 1 ? round(value * unit) / unit : round(value);
}

/* ---- Lengths ---- */

static size_t length_bin(int32_t tokens)
{
    const int shift =
        31 - LENGTH_STEP_BITS - __builtin_clz((unsigned)tokens | 1U << LENGTH_STEP_BITS);
    return ((size_t)shift << LENGTH_STEP_BITS) + (size_t)(tokens >> shift);
}

static void add_cell(Arena *arena, cJSON *rows, const LengthBin *cell)
{
    const double requests = (double)cell->requests;
    cJSON *row = json_add_array(arena, rows, NULL);
    json_add_number(arena, row, NULL, MAX(1, round((double)cell->prompt_tokens / requests)));
    json_add_number(arena, row, NULL, MAX(1, round((double)cell->output_tokens / requests)));
    json_add_number(arena, row, NULL, requests);
}

static bool fit_lengths(Arena *arena, const KvsimSource *source, cJSON *workload, KvsimError *error)
{
    LengthTable *table = ARENA_NEW(arena, LengthTable);
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(source, &request, error)) == KVSIM_NEXT_REQUEST) {
        LengthBin *cell =
            &(*table)[length_bin(request.prompt_tokens)][length_bin(request.output_tokens)];
        cell->requests++;
        cell->prompt_tokens += request.prompt_tokens;
        cell->output_tokens += request.output_tokens;
    }
    cJSON *rows = json_add_array(arena, workload, "lengths");
    for (size_t prompt = 0; prompt < LENGTH_BINS; prompt++) {
        for (size_t output = 0; output < LENGTH_BINS; output++) {
            if ((*table)[prompt][output].requests > 0) {
                add_cell(arena, rows, &(*table)[prompt][output]);
            }
        }
    }
    arena_free(table);
    return next == KVSIM_NEXT_END;
}

/* ---- Arrivals ---- */

static void close_windows_before(Unevenness *counts, int64_t window)
{
    for (; counts->window < window; counts->window++) {
        const double change = (double)(counts->count - counts->last_count);
        if (counts->window > 0) {
            counts->squared_changes += change * change;
            counts->counted += (double)(counts->count + counts->last_count);
        }
        counts->last_count = counts->count;
        counts->count = 0;
    }
}

/* Over long windows, a count's variance is its mean times the square of the gaps' variation. The
 * difference of two counts has the variance of their sum, and no slow trend. */
static void add_process(Arena *arena, cJSON *arrivals, const Unevenness *counts)
{
    const double cv =
        counts->window >= MIN_WINDOWS ? sqrt(counts->squared_changes / counts->counted) : 1;
    const double chance_error = 2 / sqrt((double)counts->window + 1);
    if (fabs(cv - 1) <= chance_error) {
        json_add_string(arena, arrivals, "process", "poisson");
        return;
    }
    json_add_string(arena, arrivals, "process", "gamma");
    json_add_number(arena, arrivals, "cv", rounded(MIN(MAX(cv, MIN_GAP_CV), MAX_GAP_CV), 3));
}

static void add_ramp_point(Arena *arena, cJSON *ramp, double at_s, double factor)
{
    cJSON *point = json_add_object(arena, ramp, NULL);
    json_add_number(arena, point, "at_s", rounded(at_s, 6));
    json_add_number(arena, point, "factor", rounded(factor, 3));
}

static void add_ramp(Arena *arena, cJSON *arrivals, const Outline *outline,
                     const int64_t *step_requests, int64_t steps)
{
    cJSON *ramp = json_add_array(arena, arrivals, "ramp");
    const double step_s = ns_to_s(outline->span_ns) / (double)steps;
    for (int64_t i = 0; i < steps; i++) {
        const double factor = (double)(step_requests[i] * steps) / (double)outline->requests;
        add_ramp_point(arena, ramp, (double)i * step_s, factor);
        add_ramp_point(arena, ramp, (double)(i + 1) * step_s, factor);
    }
    add_ramp_point(arena, ramp, (double)steps * step_s, 1);
}

static bool fit_arrivals(Arena *arena, const KvsimSource *source, const Outline *outline,
                         int64_t time_step_ns, cJSON *workload, KvsimError *error)
{
    const int64_t steps = MIN(MAX(outline->requests / REQUESTS_PER_STEP, 1), MAX_STEPS);
    const int64_t windows = ceil_div(outline->requests, REQUESTS_PER_WINDOW);
    int64_t *step_requests = ARENA_ARRAY(arena, int64_t, steps);
    /* A whole number of time steps, so that rounding makes no window fuller than its neighbour. */
    const int64_t unit_ns = MAX(time_step_ns, 1);
    Unevenness counts = {.window_ns = unit_ns * MAX(outline->span_ns / windows / unit_ns + 1,
                                                    TIME_STEPS_PER_WINDOW)};
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(source, &request, error)) == KVSIM_NEXT_REQUEST) {
        const int64_t time_ns = request.arrival_ns - outline->arrivals.first_ns;
        step_requests[(Wide)time_ns * steps / (outline->span_ns + 1)]++;
        close_windows_before(&counts, (time_ns + unit_ns / 2) / counts.window_ns);
        counts.count++;
    }
    cJSON *arrivals = json_add_object(arena, workload, "arrivals");
    const double rate_per_s = (double)(outline->requests - 1) / ns_to_s(outline->span_ns);
    add_process(arena, arrivals, &counts);
    json_add_number(arena, arrivals, "rate", rounded(MIN(rate_per_s, HIGHEST_RATE_PER_S), 4));
    if (steps > 1) {
        add_ramp(arena, arrivals, outline, step_requests, steps);
    }
    return next == KVSIM_NEXT_END;
}

/* ---- Reuse ---- */

static bool fit_reuse(Arena *arena, const KvsimSource *source, const Outline *outline,
                      cJSON *workload, KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    Sharing sharing = {.arena = scratch,
                       .gaps_ns = ARENA_NEW(scratch, Histogram),
                       .gaps_from_token = outline->common_tokens};
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(source, &request, error)) == KVSIM_NEXT_REQUEST) {
        sharing_add(&sharing, &request);
    }
    cJSON *reuse = json_add_object(arena, workload, "reuse");
    json_add_number(arena, reuse, "hit_rate", rounded(outline->hit_rate, 4));
    json_add_integer(arena, reuse, "common_tokens", outline->common_tokens);
    cJSON *gaps = json_add_object(arena, reuse, "gap_s");
    json_add_string(arena, gaps, "distribution", "resampled");
    cJSON *values = json_add_array(arena, gaps, "values");
    for (int i = 0; i < GAP_VALUES; i++) {
        const double gap_s =
            histogram_quantile(sharing.gaps_ns, (i + 0.5) / GAP_VALUES) / (double)NS_PER_S;
        json_add_number(arena, values, NULL, rounded(MIN(gap_s, LONGEST_PAUSE_S), 3));
    }
    arena_destroy(scratch);
    return next == KVSIM_NEXT_END;
}

/* If every request finds so many tokens in an earlier one, they all start with the same ones. */
static bool find_outline(Arena *arena, const KvsimSource *source, Outline *outline,
                         KvsimError *error)
{
    Sharing sharing = {.arena = arena_child(arena)};
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(source, &request, error)) == KVSIM_NEXT_REQUEST) {
        const int32_t found = sharing_add(&sharing, &request);
        request.warmup = false; /* the fit is of every request */
        arrival_span_add(arena, &outline->arrivals, &request);
        outline->common_tokens =
            outline->requests <= 1 ? found : MIN(outline->common_tokens, found);
        outline->requests++;
    }
    arrival_span_finish(arena, &outline->arrivals);
    outline->span_ns = arrival_span_active_ns(&outline->arrivals);
    outline->hit_rate = sharing_hit_rate(&sharing);
    arena_destroy(sharing.arena);
    return next == KVSIM_NEXT_END;
}

bool fit_workload(Arena *arena, const KvsimSource *source, int64_t time_step_ns, cJSON **workload,
                  KvsimError *error)
{
    Outline outline = {.arrivals = arrival_span_start(time_step_ns)};
    if (!find_outline(arena, source, &outline, error)) {
        return false;
    }
    const KvsimSource gapless = without_idle_gaps(arena, *source, &outline.arrivals);
    *workload = json_object(arena);
    json_add_integer(arena, *workload, "schema", WORKLOAD_SCHEMA);
    json_add_string(arena, *workload, "description",
                    outline.arrivals.idle_ns > 0
                        ? "Fitted to a recorded trace, without its idle time."
                        : "Fitted to a recorded trace.");
    json_add_integer(arena, *workload, "count", outline.requests);
    return (outline.span_ns == 0 ||
            (source->rewind(source->context, error) &&
             fit_arrivals(arena, &gapless, &outline, time_step_ns, *workload, error))) &&
           (outline.hit_rate == 0 || (source->rewind(source->context, error) &&
                                      fit_reuse(arena, &gapless, &outline, *workload, error))) &&
           source->rewind(source->context, error) && fit_lengths(arena, source, *workload, error);
}
