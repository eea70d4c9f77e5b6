#include "tests/validate/refit.h"

#include <math.h>

#include "analysis/studies/calibration/least_squares.h"

/* The usual size of a miss. One that is larger counts for less than its square. */
static const Means USUAL_MISS = {.tpot_s = 0.08, .ttft_s = 0.25};
/* Some thirty points come from each model, GPU and engine and share their quirks, so each counts as
 * a thirtieth of an observation: the square of this. A disaggregated fleet's TTFT also turns on
 * settings that the sources leave out. */
static const double POINT_WEIGHT = 0.18;
static const double DISAGGREGATED_TTFT_WEIGHT = 0.3;
/* Engines shed latency from release to release. The fit allows for that trend, so that it does not
 * pass for a trait of the GPUs and models that were measured later. This is how steep it may be, as
 * a logarithm for each month. */
static const double MONTHLY_TREND_DEVIATION = 0.1;
static const double SLOPE_INTERVAL = 0.1;

static const struct {
    const char *name;
    size_t offset;
    double prior, deviation;
} constants[] = {
#define CONSTANT(name, prior, deviation, fitted)                                                   \
    {#name, offsetof(Efficiency, name), prior, deviation},
#include "models/timing/efficiency.inc"
#undef CONSTANT
};

/* ---- The surrogate ---- */

typedef struct {
    double tpot_s, own_prefill_s, full_prefill_s, front_end_s;
} Surrogate;

/* A step in which each rank decodes `decoding` requests, and some of them prefill too. */
static double step_s(const StepCosts *costs, const ReplayedLoad *load, double decoding,
                     double prefill_tokens, double prefilling_ranks)
{
    const double ranks = MAX(1, costs->operators.expert_ranks);
    const StepShape shape = {
        .sequences = llround(decoding + ceil(prefill_tokens / load->prompt_tokens)),
        .tokens = llround(decoding + prefill_tokens),
        .prefill_tokens = llround(prefill_tokens),
        .attention_pairs = llround(prefill_tokens * load->prompt_tokens / 2),
        .context_tokens = llround(decoding * (load->prompt_tokens + load->output_tokens / 2)),
        .all_rank_tokens =
            llround(ranks * decoding + MIN(ranks, prefilling_ranks) * prefill_tokens)};
    return costs_step_s(costs, &shape);
}

static Surrogate surrogate_of(const MeasuredPoint *point, const Constants *given)
{
    const ReplayedLoad *load = &point->load;
    const StepCosts costs = point_costs(point, 0, given);
    const StepCosts prefiller = load->disaggregated ? point_costs(point, 1, given) : costs;
    const double riding = load->mixes_prefills && !load->disaggregated ? load->batch : 0;
    const double chunks = ceil(load->prompt_tokens / load->token_budget);
    const double chunk_tokens = load->prompt_tokens / chunks;
    const double full_tokens = MIN(load->token_budget, MAX(2, load->batch) * load->prompt_tokens);
    const double decode_s = step_s(&costs, load, load->batch, 0, 0);

    const double full_s = step_s(&prefiller, load, riding, full_tokens, INFINITY);

    /* While a request decodes, each of the others is replaced once, and its prompt slows a step. In
     * waves that prefill first, a request waits only for the half that come after it. */
    const double others = load->disaggregated ? 0 : load->batch * load->ranks - 1;
    const double together =
        MAX(1, MIN(load->ranks, others * load->prefill_interval / load->output_tokens));
    const double chunk_s = step_s(&prefiller, load, riding, chunk_tokens, together);
    const double slowed_s = (load->in_waves ? full_s : chunk_s) - (riding > 0 ? decode_s : 0);
    const double slowed_steps = others / together * load->prompt_tokens /
                                (load->in_waves ? full_tokens : chunk_tokens) *
                                (load->in_waves && !load->mixes_prefills ? 0.5 : 1);
    return (Surrogate){.tpot_s = decode_s + slowed_steps * slowed_s / load->output_tokens,
                       .own_prefill_s = chunks * (load->in_waves ? full_s : chunk_s) + decode_s,
                       .full_prefill_s = full_s,
                       .front_end_s =
                           costs.front_end_s + costs.front_end_token_s * load->prompt_tokens};
}

static Means predict(const MeasuredPoint *point, const Surrogate *shipped, const Constants *given)
{
    const Surrogate now = surrogate_of(point, given);
    const ReplayedLoad *load = &point->load;
    const double slowdown = now.tpot_s / shipped->tpot_s;
    return (Means){.tpot_s = point->shipped.tpot_s * slowdown,
                   .ttft_s = load->held_s * slowdown +
                             load->queued_s * now.full_prefill_s / shipped->full_prefill_s +
                             load->prefill_s * now.own_prefill_s / shipped->own_prefill_s +
                             now.front_end_s};
}

/* ---- Fitting ---- */

typedef struct {
    const PointSet *points;
    Surrogate *shipped;
    bool of_profile;
} Refit;

static double *constant_in(Efficiency *efficiency, size_t index)
{
    return (double *)(void *)((char *)efficiency + constants[index].offset);
}

static double factor_at(double logarithm)
{
    return exp(MAX(-4, MIN(logarithm, 4)));
}

static Efficiency efficiency_at(const double *x)
{
    Efficiency efficiency;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        *constant_in(&efficiency, i) = constants[i].prior * factor_at(x[i]);
    }
    return efficiency;
}

static void set_factors(const double *x, MeasuredProfile *profile)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        profile->factors[i] = factor_at(x[i]);
    }
    profile->front_end_factor = factor_at(x[COEFFICIENT_COUNT]);
}

static Constants aged(Constants given, double factor)
{
    Efficiency *efficiency = &given.efficiency;
    efficiency->kernel_s *= factor;
    efficiency->widened_expert_s *= factor;
    efficiency->all_reduce_s *= factor;
    efficiency->exchange_s *= factor;
    return given;
}

/* A cold start or an unpublished setting puts some TTFTs out by multiples, so large misses level
 * off. */
static double ttft_residual(double simulated_s, double measured_s)
{
    const double miss = (simulated_s / measured_s - 1) / USUAL_MISS.ttft_s;
    return isnan(miss) ? 0 : levelled(miss);
}

static bool residuals_at(void *context, Arena *scratch, const double *x, double *residuals,
                         KvsimError *error)
{
    (void)scratch;
    (void)error;
    const Refit *refit = context;
    MeasuredProfile profile;
    Constants given = {.efficiency = FITTED_EFFICIENCY};
    if (refit->of_profile) {
        set_factors(x, &profile);
        given.profile = &profile;
    } else {
        given.efficiency = efficiency_at(x);
    }
    for (size_t i = 0; i < refit->points->count; i++) {
        const MeasuredPoint *point = refit->points->items[i];
        const Constants then = aged(
            given, refit->of_profile ? 1 : factor_at(x[COUNT_OF(constants)] * point->age_months));
        const Means means = predict(point, &refit->shipped[i], &then);
        /* A profile is for one server, whose quirks are what it is meant to catch. */
        const double weight = point->weight * (refit->of_profile ? 1 : POINT_WEIGHT);
        *residuals++ =
            weight * softened(log(means.tpot_s / point->measured.tpot_s) / USUAL_MISS.tpot_s, 1);
        *residuals++ = weight * ttft_residual(means.ttft_s, point->measured.ttft_s) *
                       (point->load.disaggregated ? DISAGGREGATED_TTFT_WEIGHT : 1);
    }
    return true;
}

static void solve(const Validation *validation, Refit *refit, size_t unknowns,
                  const double *deviations, double *x)
{
    Arena *arena = arena_child(validation->arena);
    const Constants shipped = {.efficiency = FITTED_EFFICIENCY};
    refit->shipped = ARENA_ARRAY(arena, Surrogate, refit->points->count);
    for (size_t i = 0; i < refit->points->count; i++) {
        refit->shipped[i] = surrogate_of(refit->points->items[i], &shipped);
    }
    const Problem problem = {.unknowns = unknowns,
                             .observations = 2 * refit->points->count,
                             .context = refit,
                             .residuals = residuals_at,
                             .prior_deviations = deviations,
                             .spans = deviations,
                             .threads = validation->threads};
    KvsimError error;
    require(least_squares_solve(arena, &problem, SLOPE_INTERVAL, x, NULL, &error), &error);
    arena_destroy(arena);
}

Efficiency refit_efficiency(const Validation *validation, const PointSet *points)
{
    double deviations[COUNT_OF(constants) + 1] = {[COUNT_OF(constants)] = MONTHLY_TREND_DEVIATION};
    double x[COUNT_OF(constants) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        deviations[i] = constants[i].deviation;
    }
    solve(validation, &(Refit){.points = points}, COUNT_OF(x), deviations, x);
    return efficiency_at(x);
}

void refit_profile(const Validation *validation, const PointSet *points, MeasuredProfile *profile)
{
    double deviations[COEFFICIENT_COUNT + 1] = {[COEFFICIENT_COUNT] = 1};
    double x[COEFFICIENT_COUNT + 1] = {0};
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        deviations[i] = COEFFICIENTS[i].deviation;
    }
    solve(validation, &(Refit){.points = points, .of_profile = true}, COUNT_OF(x), deviations, x);
    set_factors(x, profile);
}

double print_efficiency(FILE *file, const Efficiency *fitted)
{
    Efficiency now = *fitted;
    Efficiency shipped = FITTED_EFFICIENCY;
    double furthest = 0;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        const double value = *constant_in(&now, i);
        fprintf(file, "CONSTANT(%s, %g, %g, %.3g)\n", constants[i].name, constants[i].prior,
                constants[i].deviation, value);
        furthest =
            MAX(furthest, fabs(log(value / *constant_in(&shipped, i))) / constants[i].deviation);
    }
    return furthest;
}
