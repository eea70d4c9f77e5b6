#include "sim/policies/forecast/demand.h"

#include <gsl/gsl_fit.h>
#include <math.h>

#include "sim/policies/forecast/lengths.h"
#include "sim/policies/output_cap.h"

enum {
    FEWEST_TREND_INTERVALS = 8,
    /* Scoring a forecast wakes the replica, so only a sample is scored. */
    INTERVALS_PER_SCORE = 8
};

/* Sums over recent intervals, which fade over the window. */
typedef struct {
    double time_s, arrived_blocks, released_blocks, finishes;
    double active_block_s, demand_block_s, running_s;
    double departure_squared, departure_by_outcome;
} Recent;

/* The last `window` intervals, as a ring. */
typedef struct {
    double *middle_s, *length_s, *blocks_per_s;
    double intercept, slope, last_s; /* the line, and the last time that it was fitted to */
    int64_t due;                     /* the count of intervals at which it is fitted again */
} Trend;

struct Demand {
    KvsimHost *host;
    const KvsimEngine *engine;
    const Lengths *lengths;
    bool predicts;
    double alpha, horizon_s, burst_factor, blocks_per_token;
    int64_t window, horizon_ns;

    int64_t intervals; /* closed so far */
    int64_t first_ns, opened_ns;
    double arrived_blocks, released_blocks, finishes; /* in the open interval */
    double opened_active_blocks, opened_demand_blocks, opened_running;
    Recent recent;
    Trend trend;
    double line_blocks_per_s, ewma_blocks_per_s;
    double arrival_blocks_per_s; /* the forecast, averaged over the horizon */
    double released_share;       /* of the blocks in use, by the horizon */
};

static double active_blocks(const KvsimState *state)
{
    return (double)(state->total_blocks - state->free_blocks - state->reserved_blocks);
}

static double forecast_blocks(const Demand *demand, const KvsimState *state)
{
    const double active = active_blocks(state);
    return active + (double)state->waiting_blocks +
           demand->arrival_blocks_per_s * demand->horizon_s - active * demand->released_share;
}

static void record_interval(Demand *demand, double end_s, double length_s)
{
    Trend *trend = &demand->trend;
    if (trend->middle_s == NULL) {
        trend->middle_s = demand->host->allocate(demand->host, 3 * demand->window, sizeof(double));
        trend->length_s = trend->middle_s + demand->window;
        trend->blocks_per_s = trend->length_s + demand->window;
    }
    const int64_t slot = demand->intervals++ % demand->window;
    trend->middle_s[slot] = end_s - length_s / 2;
    trend->length_s[slot] = length_s;
    trend->blocks_per_s[slot] = demand->arrived_blocks / length_s;
    if (demand->intervals >= MAX(trend->due, FEWEST_TREND_INTERVALS)) {
        const int64_t count = MIN(demand->intervals, demand->window);
        double unused[4];
        gsl_fit_wlinear(trend->middle_s, 1, trend->length_s, 1, trend->blocks_per_s, 1, count,
                        &trend->intercept, &trend->slope, &unused[0], &unused[1], &unused[2],
                        &unused[3]);
        trend->last_s = end_s;
        trend->due = demand->intervals + count;
    }
}

/* The line is carried on for one horizon past its data, and no further. Between fits, the mean
 * keeps up with the traffic better, so the two are averaged. */
static double line_blocks_per_s(const Demand *demand)
{
    const Trend *trend = &demand->trend;
    const double mean = demand->recent.arrived_blocks / demand->recent.time_s;
    const double line = trend->intercept + trend->slope * (trend->last_s + demand->horizon_s);
    return trend->due > 0 && isfinite(line) ? (MAX(line, 0) + mean) / 2 : mean;
}

static void add_to_recent(Demand *demand, const KvsimState *state, double length_s)
{
    Recent *recent = &demand->recent;
    const double kept = 1 - 1 / (double)demand->window;
    const double active = (demand->opened_active_blocks + active_blocks(state)) / 2;
    const double running = (demand->opened_running + (double)state->running) / 2;
    /* A long interval is one in which nothing arrived or ended: the replica was as it is now. */
    const double first_s = MIN(length_s, 2 * demand->horizon_s), rest_s = length_s - first_s;
    const double departure = demand->ewma_blocks_per_s - demand->line_blocks_per_s;
    const double outcome = demand->arrived_blocks / length_s - demand->line_blocks_per_s;
    *recent = (Recent){
        .time_s = recent->time_s * kept + length_s,
        .arrived_blocks = recent->arrived_blocks * kept + demand->arrived_blocks,
        .released_blocks = recent->released_blocks * kept + demand->released_blocks,
        .finishes = recent->finishes * kept + demand->finishes,
        .active_block_s =
            recent->active_block_s * kept + active * first_s + active_blocks(state) * rest_s,
        .demand_block_s = recent->demand_block_s * kept + demand->opened_demand_blocks * length_s,
        .running_s = recent->running_s * kept + running * first_s + (double)state->running * rest_s,
        .departure_squared = recent->departure_squared * kept + departure * departure,
        .departure_by_outcome = recent->departure_by_outcome * kept + departure * outcome,
    };
}

static void update_forecast(Demand *demand, double length_s)
{
    const Recent *recent = &demand->recent;
    const double weight = demand->intervals > 1 ? demand->alpha : 1;
    demand->ewma_blocks_per_s +=
        weight * (demand->arrived_blocks / length_s - demand->ewma_blocks_per_s);
    demand->line_blocks_per_s = line_blocks_per_s(demand);
    const double lasting =
        share_of(MAX(recent->departure_by_outcome, 0), recent->departure_squared);
    demand->arrival_blocks_per_s =
        demand->line_blocks_per_s +
        MIN(lasting, 1) * (demand->ewma_blocks_per_s - demand->line_blocks_per_s);
    const double turnovers =
        share_of(recent->released_blocks, recent->active_block_s) * demand->horizon_s;
    /* Some of what arrives within the horizon also leaves within it. */
    demand->released_share = turnovers / (1 + turnovers);
    demand->arrival_blocks_per_s /= 1 + turnovers;
}

static void close_interval(Demand *demand, int64_t now_ns)
{
    KvsimHost *host = demand->host;
    const KvsimState state = host->state(host);
    if (demand->opened_ns < 0) {
        demand->first_ns = now_ns;
    } else {
        const double length_s = ns_to_s(now_ns - demand->opened_ns);
        add_to_recent(demand, &state, length_s);
        record_interval(demand, ns_to_s(now_ns - demand->first_ns), length_s);
        if (demand->predicts) {
            update_forecast(demand, length_s);
            host->forecast(host,
                           demand->intervals % INTERVALS_PER_SCORE == 1 ? demand->horizon_ns : 0,
                           forecast_blocks(demand, &state));
        }
    }
    demand->opened_ns = now_ns;
    demand->arrived_blocks = demand->released_blocks = demand->finishes = 0;
    demand->opened_active_blocks = active_blocks(&state);
    demand->opened_demand_blocks = active_blocks(&state) + (double)state.waiting_blocks;
    demand->opened_running = (double)state.running;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Demand *demand = state;
    if (event != KVSIM_EVENT_ARRIVED && event != KVSIM_EVENT_FINISHED) {
        return;
    }
    const int64_t now_ns = demand->host->now_ns(demand->host);
    if (demand->opened_ns < 0 || now_ns - demand->opened_ns >= demand->horizon_ns) {
        close_interval(demand, now_ns);
    }
    if (event == KVSIM_EVENT_ARRIVED) {
        const double tokens = job->prompt_tokens + lengths_expected_tokens(demand->lengths, job);
        demand->arrived_blocks += tokens * demand->blocks_per_token;
    } else {
        demand->released_blocks += known_tokens(job) * demand->blocks_per_token;
        demand->finishes++;
    }
}

double demand_excess_blocks(const Demand *demand)
{
    const KvsimState state = demand->host->state(demand->host);
    return forecast_blocks(demand, &state) - (double)state.total_blocks;
}

bool demand_is_burst(const Demand *demand)
{
    const double excess = demand_excess_blocks(demand);
    return excess > 0 && (excess + (double)demand->engine->kv_blocks) * demand->recent.time_s >=
                             demand->burst_factor * demand->recent.demand_block_s;
}

double demand_full_release_blocks_per_s(const Demand *demand)
{
    return share_of(demand->recent.released_blocks, demand->recent.active_block_s) *
           (double)demand->engine->kv_blocks;
}

/* Little's law. */
double demand_residence_s(const Demand *demand)
{
    return demand->recent.finishes >= 1 ? demand->recent.running_s / demand->recent.finishes : 0;
}

static void *create(KvsimHost *host)
{
    Demand *demand = host->allocate(host, 1, sizeof(Demand));
    demand->host = host;
    demand->engine = &host->state(host).config->engine;
    demand->lengths = host->state_of(host, &common_lengths);
    demand->predicts = host->parameter(host, "predictor") != 0;
    demand->alpha = host->parameter(host, "alpha");
    demand->window = (int64_t)host->parameter(host, "window");
    demand->horizon_s = host->parameter(host, "horizon_s");
    demand->horizon_ns = s_to_ns(demand->horizon_s);
    demand->burst_factor = host->parameter(host, "burst_factor");
    demand->blocks_per_token = 1.0 / demand->engine->block_size;
    demand->opened_ns = -1;
    return demand;
}

const KvsimPart common_demand = {
    .name = "predictor",
    .summary = "forecasts the demand for blocks from arrivals, the queue and recent lengths",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"predictor", 1, 0, 0, true, "off|on", "off takes demand to stay the same as now"},
            {"horizon_s", 0.5, 0.001, 3600, false, NULL, "how far ahead demand is forecast"},
            {"alpha", 0.3, 0.001, 1, false, NULL, "the EWMA's weight on the latest interval"},
            {"window", 100, 2, 10000, true, NULL, "the intervals in the trend and the means"},
            {"burst_factor", 2, 1, 1000, false, NULL,
             "an overflow is a burst if demand is this many times its mean"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_lengths, NULL},
    .create = create,
    .notify = notify,
};
