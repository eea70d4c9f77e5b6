#include "analysis/studies/calibration/step_fit.h"

#include <math.h>
#include <string.h>

#include "analysis/studies/calibration/least_squares.h"
#include "analysis/studies/calibration/misses.h"

/* The unknowns are logarithms of factors: one that all coefficients share, since a server that is
 * slow in one way tends to be slow in all, and then one for each coefficient that the model has. */
enum {
    COMMON,
    SERIAL,
    OVERHEAD, /* no logarithm: in units of OVERHEAD_UNIT_S */
    FIRST_COEFFICIENT,
    MAX_UNKNOWNS = FIRST_COEFFICIENT + COEFFICIENT_COUNT
};
static const double OVERHEAD_UNIT_S = 0.1;
static const double WIDEST_LOG_FACTOR = 7;

/* Repeats of a measurement differ by about this, and a server's speed drifts by about as much. */
static const double REPEATABILITY = 0.01;
static const double IDENTIFIABLE_UNCERTAINTY = 0.1;
/* What a fit to summary points misses on the same server's other loads, four times in five, as
 * measured on public benchmarks. Three points of different sizes fix most of what can be fixed. */
static const ErrorBar OTHER_LOADS_ERROR = {0.09, 0.5};
static const ErrorBar OTHER_LOADS_ERROR_OF_FEW_POINTS = {0.14, 0.55};
static const size_t ENOUGH_POINTS = 3;
/* A summary TTFT also turns on warm-up and on the client, which no replay has. If it were trusted
 * as much as the figures beside it, it would bend the coefficients and double their error. */
static const double SUMMARY_TTFT_NOISE = 0.08;
/* Another rough round is made while each cuts the error to this share of what it was. */
static const double ROUGH_PROGRESS = 0.8;
static const double ROUGH_INTERVAL = 0.3; /* as for least_squares_solve() */

typedef struct {
    Misses misses;
    size_t unknowns;
    size_t coefficient_of_unknown[MAX_UNKNOWNS];
    double deviations[MAX_UNKNOWNS], spans[MAX_UNKNOWNS];
    double *noise;  /* of each miss */
    bool *is_loose; /* each miss that is of a summary TTFT, with other figures to rely on */
} Fitting;

static double factor_of(double logarithm)
{
    return exp(MAX(-WIDEST_LOG_FACTOR, MIN(logarithm, WIDEST_LOG_FACTOR)));
}

static StepFit fit_at(const Fitting *fitting, const double *x)
{
    StepFit fit = {.correction = correction_none(), .overhead_s = x[OVERHEAD] * OVERHEAD_UNIT_S};
    fit.correction.serial_factor = factor_of(x[SERIAL]);
    fit.correction.front_end_shift_s = fitting->misses.has_client_ttft ? fit.overhead_s : 0;
    for (size_t i = FIRST_COEFFICIENT; i < fitting->unknowns; i++) {
        fit.correction.factors[fitting->coefficient_of_unknown[i]] = factor_of(x[COMMON] + x[i]);
    }
    return fit;
}

static bool find_misses(const Fitting *fitting, Arena *scratch, const double *x, double *values,
                        KvsimError *error)
{
    const StepFit fit = fit_at(fitting, x);
    return misses_find(scratch, &fitting->misses, &fit, values, error);
}

static bool residuals_at(void *context, Arena *scratch, const double *x, double *residuals,
                         KvsimError *error)
{
    const Fitting *fitting = context;
    if (!find_misses(fitting, scratch, x, residuals, error)) {
        return false;
    }
    for (size_t i = 0; i < fitting->misses.count; i++) {
        const double residual = isnan(residuals[i]) ? 0 : residuals[i] / fitting->noise[i];
        residuals[i] = fitting->is_loose[i] ? levelled(residual) : residual;
    }
    return true;
}

/* ---- How much each observation is to be trusted ---- */

/* The mean size of one kind of the groups' misses. */
static double mean_miss(const double *misses, size_t count, size_t kind)
{
    double sum = 0;
    double known = 0;
    for (size_t i = kind; i < count; i += MISSES_PER_GROUP) {
        sum += isnan(misses[i]) ? 0 : fabs(misses[i]);
        known += !isnan(misses[i]);
    }
    return share_of(sum, known);
}

/* Groups of requests are as noisy as they still miss, and each request counts once in all. A
 * summary figure is as noisy as a drift in speed makes it, which near saturation is a great deal.
 * Also gives the error of the step times at `x`: what is missed, over how much a change of speed
 * would move it. */
static bool weigh(Arena *arena, Fitting *fitting, const double *x, double *step_error,
                  KvsimError *error)
{
    const double shift = 0.03;
    double slower_x[MAX_UNKNOWNS];
    memcpy(slower_x, x, sizeof slower_x);
    slower_x[COMMON] += shift;
    const size_t count = fitting->misses.count;
    double *misses = ARENA_ARRAY(arena, double, count);
    double *slower = ARENA_ARRAY(arena, double, count);
    if (!find_misses(fitting, arena, x, misses, error) ||
        !find_misses(fitting, arena, slower_x, slower, error)) {
        return false;
    }

    double missed = 0;
    double known = 0;
    for (size_t i = 0; i < count; i++) {
        const double moved = fabs(slower[i] - misses[i]) / shift;
        const double sensitivity = moved > 1 ? moved : 1;
        fitting->noise[i] =
            fitting->misses.groups > 0
                ? sqrt(GROUPINGS) *
                      hypot(mean_miss(misses, count, i % MISSES_PER_GROUP), REPEATABILITY / 4)
                : hypot(REPEATABILITY * hypot(1, sensitivity),
                        fitting->is_loose[i] * SUMMARY_TTFT_NOISE);
        const bool counts = !isnan(misses[i]) && !fitting->is_loose[i];
        missed += counts ? fabs(misses[i]) / sensitivity : 0;
        known += counts;
    }
    *step_error = MIN(hypot(share_of(missed, known), REPEATABILITY), MAX_STEP_ERROR);
    return known > 0 || FAIL(error, "the replay completes none of the requests that were measured; "
                                    "check --max-model-len and the pool with `kvsim run`");
}

/* A queue magnifies any error in overall speed, so that has the last word: it is nudged until the
 * requests' latency is right on average. */
static bool level(Arena *arena, const Fitting *fitting, double *x, KvsimError *error)
{
    const double reach = 0.02;
    const double start = x[COMMON];
    double biases[2];
    for (size_t side = 0; side < 2; side++) {
        x[COMMON] = start + (side == 0 ? -reach : reach);
        const StepFit fit = fit_at(fitting, x);
        if (!misses_find_bias(arena, &fitting->misses, &fit, &biases[side], error)) {
            return false;
        }
    }
    const bool crosses = biases[0] < 0 && biases[1] > 0;
    x[COMMON] = start + (crosses ? reach * (biases[0] + biases[1]) / (biases[0] - biases[1]) : 0);
    return true;
}

/* ---- What the data identifies ---- */

/* Of two coefficients' whole factors, each the common one and its own. */
static double covariance_of(const Fitting *fitting, const double *covariance, size_t a, size_t b)
{
    const size_t n = fitting->unknowns;
    return covariance[COMMON * n + COMMON] + covariance[COMMON * n + b] +
           covariance[a * n + COMMON] + covariance[a * n + b];
}

static void judge_coefficients(const Fitting *fitting, const double *covariance, StepFit *fit)
{
    for (size_t a = FIRST_COEFFICIENT; a < fitting->unknowns; a++) {
        FittedCoefficient *fitted = &fit->coefficients[fitting->coefficient_of_unknown[a]];
        fitted->uncertainty = sqrt(MAX(0, covariance_of(fitting, covariance, a, a)));
        fitted->identifiable =
            fitted->uncertainty < MIN(IDENTIFIABLE_UNCERTAINTY, fitting->deviations[a] / 2);
        fitted->confused_with = -1;
        double strongest = -0.4; /* a weaker correlation is not worth naming */
        for (size_t b = FIRST_COEFFICIENT; b < fitting->unknowns && !fitted->identifiable; b++) {
            const double correlation =
                covariance_of(fitting, covariance, a, b) /
                (fitted->uncertainty * sqrt(covariance_of(fitting, covariance, b, b)));
            if (correlation < strongest) {
                strongest = correlation;
                fitted->confused_with = (int)fitting->coefficient_of_unknown[b];
            }
        }
    }
}

/* One TTFT cannot be split into prefill and overhead, so it is taken as prefill, unless it is known
 * to be a client's. */
static double overhead_deviation(const Evidence *evidence)
{
    if (evidence_count_figures(evidence, "client_ttft") > 0) {
        return 1;
    }
    return evidence->items[0].timings.count + evidence_count_figures(evidence, "ttft") > 1 ? 0.3
                                                                                           : 0.002;
}

/* Prefillers and decoders share their factors. Each side's measurements speak for the terms that
 * dominate its steps, so little is lost, and a few points suffice. */
static bool has_coefficient(const Plan *plan, size_t index)
{
    bool found = false;
    for (size_t group = 0; group < plan_group_count(plan); group++) {
        const StepCosts costs = costs_of_config(plan_group(plan, group).config);
        found |= coefficient_of(&costs, index) > 0;
    }
    return found;
}

static Fitting fitting_for(const Evidence *evidence)
{

    /* Summary figures are smoother than groups of requests, and bend sooner, at a queue's knee. */
    const bool timed = evidence->items[0].timings.count > 0;
    Fitting fitting = {
        .unknowns = FIRST_COEFFICIENT,
        .spans = {[COMMON] = timed ? 0.1 : 0.02, [SERIAL] = 0.5, [OVERHEAD] = 0.05},
        .deviations = {[COMMON] = 0.5, [SERIAL] = 0.5, [OVERHEAD] = overhead_deviation(evidence)}};
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        if (has_coefficient(&evidence->items[0].plan, i)) {
            fitting.spans[fitting.unknowns] = COEFFICIENTS[i].deviation * (timed ? 1 : 0.2);
            fitting.coefficient_of_unknown[fitting.unknowns++] = i;
        }
    }
    return fitting;
}

/* The further a server is from its datasheet overall, the less the datasheet says of each part. */
static void set_priors(Fitting *fitting, const double *x)
{
    for (size_t i = FIRST_COEFFICIENT; i < fitting->unknowns; i++) {
        fitting->deviations[i] =
            hypot(COEFFICIENTS[fitting->coefficient_of_unknown[i]].deviation, x[COMMON] / 2);
    }
}

static bool solve(Arena *arena, Fitting *fitting, int64_t threads, double interval, double *x,
                  double *covariance, KvsimError *error)
{
    const Problem problem = {.unknowns = fitting->unknowns,
                             .observations = fitting->misses.count,
                             .context = fitting,
                             .residuals = residuals_at,
                             .prior_deviations = fitting->deviations,
                             .spans = fitting->spans,
                             .threads = threads};
    return least_squares_solve(arena, &problem, interval, x, covariance, error);
}

/* One summary point is matched exactly, and closed loops have no knee to make the surface rough. */
static bool is_easy(const Fitting *fitting)
{
    const Evidence *evidence = fitting->misses.evidence;
    bool all_closed = true;
    for (size_t i = 0; i < evidence->count; i++) {
        all_closed &= scenario_has(evidence->items[i].plan.scenario, "clients");
    }
    return fitting->misses.groups == 0 && (evidence->count == 1 || all_closed);
}

/* Finds the overall speed, the overhead and the noise. What still misses badly counts for little,
 * so it goes round again for as long as that falls. */
static bool fit_roughly(Arena *arena, Fitting *fitting, int64_t threads, double *x,
                        KvsimError *error)
{
    const int max_rounds = 4;
    double before = INFINITY;
    for (int round = 0;; round++) {
        double step_error = 0;
        set_priors(fitting, x);
        if (!weigh(arena, fitting, x, &step_error, error)) {
            return false;
        }
        const bool is_matched = is_easy(fitting) && step_error < 2 * REPEATABILITY;
        if (round == max_rounds || is_matched || step_error > ROUGH_PROGRESS * before) {
            return true;
        }
        before = step_error;
        if (!solve(arena, fitting, threads, ROUGH_INTERVAL, x, NULL, error)) {
            return false;
        }
    }
}

/* A fit on a rough surface stops a little short, each in a place of its own. So several start from
 * the rough fit's speed and overhead, and their mean is taken. */
static bool find_unknowns(Arena *arena, Fitting *fitting, int64_t threads, const Progress *progress,
                          double *x, double *covariance, KvsimError *error)
{
    static const double intervals[] = {0.3, 0.4, 0.5, 0.6};
    const size_t rounds = is_easy(fitting) ? 1 : COUNT_OF(intervals);
    double first[MAX_UNKNOWNS] = {0};
    if (!fit_roughly(arena, fitting, threads, first, error)) {
        return false;
    }
    for (size_t round = 0; round < rounds; round++) {
        progress_report(progress, (double)(round + 1) / (double)(rounds + 1));
        double found[MAX_UNKNOWNS] = {[COMMON] = first[COMMON], [OVERHEAD] = first[OVERHEAD]};
        if (!solve(arena, fitting, threads, intervals[round], found, covariance, error)) {
            return false;
        }
        for (size_t i = 0; i < fitting->unknowns; i++) {
            x[i] += found[i] / (double)rounds;
        }
    }
    return fitting->misses.groups == 0 || level(arena, fitting, x, error);
}

/* Timed requests cover a range of loads themselves. A few summary points do not. */
static bool find_error(Arena *arena, Fitting *fitting, const double *x, StepFit *fit,
                       KvsimError *error)
{
    ErrorBar *bar = &fit->error;
    double *misses = ARENA_ARRAY(arena, double, fitting->misses.count);
    if (!weigh(arena, fitting, x, &bar->tpot, error) ||
        !find_misses(fitting, arena, x, misses, error)) {
        return false;
    }
    fit->miss = bar->tpot;
    if (fitting->misses.groups > 0) {
        const double ttft_miss = mean_miss(misses, fitting->misses.count, 0);
        bar->ttft = ttft_miss > 0 ? hypot(ttft_miss, bar->tpot) : 0;
        return true;
    }
    const Evidence *evidence = fitting->misses.evidence;
    const ErrorBar other =
        evidence->count >= ENOUGH_POINTS ? OTHER_LOADS_ERROR : OTHER_LOADS_ERROR_OF_FEW_POINTS;
    bar->ttft = evidence_count_figures(evidence, "ttft") > 0 ? hypot(bar->tpot, other.ttft) : 0;
    bar->tpot = MIN(hypot(bar->tpot, other.tpot), MAX_STEP_ERROR);
    return true;
}

static bool *find_loose_misses(Arena *arena, const Misses *misses)
{
    bool *is_loose = ARENA_ARRAY(arena, bool, misses->count);
    size_t count = 0;
    size_t loose = 0;
    for (size_t m = 0; m < misses->evidence->count; m++) {
        const Measurement *measurement = &misses->evidence->items[m];
        for (size_t i = 0; i < measurement->figures.count; i++, count++) {
            is_loose[count] = strstr(measurement->figures.items[i].key, "ttft") != NULL;
            loose += is_loose[count];
        }
    }
    return loose < count ? is_loose : ARENA_ARRAY(arena, bool, misses->count);
}

bool step_fit(Arena *arena, const Evidence *evidence, int64_t threads, const Progress *progress,
              StepFit *fit, KvsimError *error)
{
    Fitting fitting = fitting_for(evidence);
    if (!misses_prepare(arena, evidence, &fitting.misses, error)) {
        return false;
    }
    fitting.is_loose = find_loose_misses(arena, &fitting.misses);
    fitting.noise = ARENA_ARRAY(arena, double, fitting.misses.count);
    double x[MAX_UNKNOWNS] = {0};
    double covariance[MAX_UNKNOWNS * MAX_UNKNOWNS];
    if (!find_unknowns(arena, &fitting, threads, progress, x, covariance, error)) {
        return false;
    }
    *fit = fit_at(&fitting, x);
    judge_coefficients(&fitting, covariance, fit);
    return find_error(arena, &fitting, x, fit, error);
}
