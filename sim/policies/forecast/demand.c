#include "sim/policies/forecast/demand.h"

#include <gsl/gsl_fit.h>
#include <math.h>

#include "sim/policies/forecast/expected_returns.h"
#include "sim/policies/forecast/lengths.h"
#include "sim/policies/output_cap.h"

enum {
    MIN_TREND_INTERVALS = 8,
    /* Scoring a forecast wakes the replica, so only a sample of the short ones is scored. */
    INTERVALS_PER_SCORE = 8
};

/* Conversations pause for seconds, so their returns tell nothing over a shorter horizon. */
#define LONG_HORIZON_S 4.0
/* How far one error moves the weights. */
#define LEARNING_RATE 0.1

/* Demand now, and its expected change by the horizon. */
typedef struct {
    double now_blocks, arriving_blocks, leaving_blocks;
} Outlook;

/* IntervalSums over an interval, or over recent ones, which fade. */
typedef struct {
    double time_s, arrived_blocks, demand_block_s;
    double finishes, released_blocks;
    double running_s, held_block_s; /* of the requests that finished */
} IntervalSums;

typedef struct {
    int64_t started_ns;
} DemandNotes;

/* The last `window` intervals, as a ring. */
typedef struct {
    double *middle_s, *length_s, *blocks_per_s;
    double intercept, slope, last_s; /* the line, and the last time that it was fitted to */
    int64_t due;                     /* the count of intervals at which it is fitted again */
} ArrivalTrend;

struct DemandForecast {
    KvsimHost *host;
    const KvsimEngine *engine;
    const Lengths *lengths;
    ExpectedReturns *returns;
    bool predicts;
    double alpha, horizon_s, burst_factor;
    int64_t window, horizon_ns;

    int64_t intervals; /* closed so far */
    int64_t first_ns, opened_ns;
    double opened_demand_blocks;
    IntervalSums open, recent;
    ArrivalTrend trend;
    double line_blocks_per_s, ewma_blocks_per_s;
    double departure_squared, departure_by_outcome; /* of the EWMA from the line; they fade */
    double arriving_blocks;                         /* within the horizon */
    double turnovers;                               /* of the blocks in use, within the horizon */
    double mean_active_blocks;
    double returning_blocks; /* what expected returns added to the latest forecast */
    double arriving_weight, leaving_weight;
    Outlook scored; /* which the timer will judge */
    bool scoring;
};

static double active_blocks(const KvsimState *state)
{
    return (double)(state->total_blocks - state->free_blocks - state->reserved_blocks);
}

/* Releases follow demand until it fills the pool, or until something else makes a queue form. */
static Outlook outlook_from(const DemandForecast *demand, const KvsimState *state)
{
    const double active = active_blocks(state), turnovers = demand->turnovers;
    const double max_active =
        state->waiting > 0 ? MAX(active, demand->mean_active_blocks) : (double)state->total_blocks;
    const double now = active + (double)state->waiting_blocks;
    const double unhindered = (now + demand->arriving_blocks) / (1 + turnovers);
    return (Outlook){now, demand->arriving_blocks, turnovers * MIN(unhindered, max_active)};
}

static double forecast_blocks(const DemandForecast *demand, Outlook outlook)
{
    return outlook.now_blocks + demand->arriving_weight * outlook.arriving_blocks -
           demand->leaving_weight * outlook.leaving_blocks;
}

/* A step down the absolute error. Where requests come in rare clumps, the usual interval brings
 * none, and the weight on arrivals falls. */
static void learn_from_error(DemandForecast *demand)
{
    const KvsimState state = demand->host->state(demand->host);
    const Outlook then = demand->scored;
    const double now_blocks = outlook_from(demand, &state).now_blocks;
    const bool too_low = now_blocks > forecast_blocks(demand, then);
    const double step =
        (too_low ? 1 : -1) * share_of(LEARNING_RATE, then.arriving_blocks + then.leaving_blocks);
    demand->arriving_weight = MIN(MAX(demand->arriving_weight + step * then.arriving_blocks, 0), 1);
    demand->leaving_weight = MIN(MAX(demand->leaving_weight - step * then.leaving_blocks, 0), 1);
    expected_returns_learn(demand->returns, now_blocks);
    demand->scoring = false;
}

static void publish_forecast(DemandForecast *demand, const KvsimState *state)
{
    KvsimHost *host = demand->host;
    const Outlook outlook = outlook_from(demand, state);
    const bool is_long = demand->horizon_s >= LONG_HORIZON_S;
    const PlainForecast plain = {outlook.now_blocks,
                                 demand->recent.demand_block_s / demand->recent.time_s,
                                 forecast_blocks(demand, outlook)};
    const double blocks =
        is_long ? expected_returns_forecast(demand->returns, plain, demand->horizon_ns)
                : plain.forecast_blocks;
    const bool scored =
        !demand->scoring && (is_long || demand->intervals % INTERVALS_PER_SCORE == 1);
    demand->returning_blocks = blocks - plain.forecast_blocks;
    host->forecast(host, scored ? demand->horizon_ns : 0, blocks);
    if (scored) {
        expected_returns_keep_latest(demand->returns);
        demand->scoring = true;
        demand->scored = outlook;
        host->wake_at(host, state->now_ns + demand->horizon_ns);
    }
}

static void record_interval(DemandForecast *demand, double end_s, double length_s)
{
    ArrivalTrend *trend = &demand->trend;
    if (trend->middle_s == NULL) {
        trend->middle_s = demand->host->allocate(demand->host, 3 * demand->window, sizeof(double));
        trend->length_s = trend->middle_s + demand->window;
        trend->blocks_per_s = trend->length_s + demand->window;
    }
    const int64_t slot = demand->intervals++ % demand->window;
    trend->middle_s[slot] = end_s - length_s / 2;
    trend->length_s[slot] = length_s;
    trend->blocks_per_s[slot] = demand->open.arrived_blocks / length_s;
    if (demand->intervals >= MAX(trend->due, MIN_TREND_INTERVALS)) {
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
static double line_blocks_per_s(const DemandForecast *demand)
{
    const ArrivalTrend *trend = &demand->trend;
    const double mean = demand->recent.arrived_blocks / demand->recent.time_s;
    const double line = trend->intercept + trend->slope * (trend->last_s + demand->horizon_s);
    return trend->due > 0 && isfinite(line) ? (MAX(line, 0) + mean) / 2 : mean;
}

static double kept_share(const DemandForecast *demand)
{
    return 1 - 1 / (double)demand->window;
}

static void add_to_recent(DemandForecast *demand, double length_s)
{
    IntervalSums *recent = &demand->recent;
    const IntervalSums *open = &demand->open;
    const double kept = kept_share(demand);
    *recent = (IntervalSums){
        .time_s = recent->time_s * kept + length_s,
        .arrived_blocks = recent->arrived_blocks * kept + open->arrived_blocks,
        .demand_block_s = recent->demand_block_s * kept + demand->opened_demand_blocks * length_s,
        .finishes = recent->finishes * kept + open->finishes,
        .released_blocks = recent->released_blocks * kept + open->released_blocks,
        .running_s = recent->running_s * kept + open->running_s,
        .held_block_s = recent->held_block_s * kept + open->held_block_s,
    };
}

/* `blocks_per_s` is what arrived in the interval that has just closed. */
static void update_forecast(DemandForecast *demand, double blocks_per_s)
{
    double *line = &demand->line_blocks_per_s, *ewma = &demand->ewma_blocks_per_s;
    const double departure = *ewma - *line, kept = kept_share(demand);
    demand->departure_squared = demand->departure_squared * kept + departure * departure;
    demand->departure_by_outcome =
        demand->departure_by_outcome * kept + departure * (blocks_per_s - *line);
    const double lasting =
        share_of(MAX(demand->departure_by_outcome, 0), demand->departure_squared);
    *ewma += (demand->intervals > 1 ? demand->alpha : 1) * (blocks_per_s - *ewma);
    *line = line_blocks_per_s(demand);
    demand->arriving_blocks = (*line + MIN(lasting, 1) * (*ewma - *line)) * demand->horizon_s;

    const IntervalSums *recent = &demand->recent;
    demand->turnovers = share_of(recent->released_blocks, recent->held_block_s) * demand->horizon_s;
    demand->mean_active_blocks =
        MIN(recent->held_block_s / recent->time_s, (double)demand->engine->kv_blocks);
}

static void close_interval(DemandForecast *demand, int64_t now_ns)
{
    KvsimHost *host = demand->host;
    const KvsimState state = host->state(host);
    if (demand->opened_ns < 0) {
        demand->first_ns = now_ns;
    } else {
        const double length_s = ns_to_s(now_ns - demand->opened_ns);
        add_to_recent(demand, length_s);
        if (demand->predicts) {
            record_interval(demand, ns_to_s(now_ns - demand->first_ns), length_s);
            update_forecast(demand, demand->open.arrived_blocks / length_s);
            publish_forecast(demand, &state);
        }
    }
    demand->opened_ns = now_ns;
    demand->open = (IntervalSums){0};
    demand->opened_demand_blocks = active_blocks(&state) + (double)state.waiting_blocks;
}

static void count_finish(DemandForecast *demand, const KvsimJob *job, int64_t now_ns)
{
    const DemandNotes *notes = demand->host->notes(demand->host, job);
    const double running_s = ns_to_s(now_ns - notes->started_ns);
    const int64_t mean_tokens = job->prompt_tokens + job->generated_tokens / 2;
    IntervalSums *open = &demand->open;
    open->finishes++;
    open->released_blocks += (double)blocks_holding(demand->host, known_tokens(job));
    open->running_s += running_s;
    open->held_block_s += (double)blocks_holding(demand->host, mean_tokens) * running_s;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    DemandForecast *demand = state;
    KvsimHost *host = demand->host;
    const int64_t now_ns = host->now_ns(host);
    if (event == KVSIM_EVENT_TIMER) {
        learn_from_error(demand);
    } else if (event == KVSIM_EVENT_ADMITTED && job->preemptions == 0) {
        ((DemandNotes *)host->notes(host, job))->started_ns = now_ns;
    }
    if (event != KVSIM_EVENT_ARRIVED && event != KVSIM_EVENT_FINISHED) {
        return;
    }
    if (demand->opened_ns < 0 || now_ns - demand->opened_ns >= demand->horizon_ns) {
        close_interval(demand, now_ns);
    }
    if (event == KVSIM_EVENT_ARRIVED) {
        const double tokens = job->prompt_tokens + lengths_expected_tokens(demand->lengths, job);
        demand->open.arrived_blocks += (double)blocks_holding(host, (int64_t)tokens);
    } else {
        count_finish(demand, job, now_ns);
    }
}

double demand_excess_blocks(const DemandForecast *demand)
{
    const KvsimState state = demand->host->state(demand->host);
    return forecast_blocks(demand, outlook_from(demand, &state)) + demand->returning_blocks -
           (double)state.total_blocks;
}

bool demand_is_burst(const DemandForecast *demand)
{
    const double excess = demand_excess_blocks(demand);
    return excess > 0 && (excess + (double)demand->engine->kv_blocks) * demand->recent.time_s >=
                             demand->burst_factor * demand->recent.demand_block_s;
}

double demand_full_release_blocks_per_s(const DemandForecast *demand)
{
    return share_of(demand->recent.released_blocks, demand->recent.held_block_s) *
           (double)demand->engine->kv_blocks;
}

double demand_residence_s(const DemandForecast *demand)
{
    return share_of(demand->recent.running_s, demand->recent.finishes);
}

static void *create(KvsimHost *host)
{
    DemandForecast *demand = host->allocate(host, 1, sizeof(DemandForecast));
    demand->host = host;
    demand->engine = &host->state(host).config->engine;
    demand->lengths = host->state_of(host, &common_lengths);
    demand->returns = host->state_of(host, &common_expected_returns);
    demand->predicts = host->parameter(host, "predictor") != 0;
    demand->alpha = host->parameter(host, "alpha");
    demand->window = (int64_t)host->parameter(host, "window");
    demand->horizon_s = host->parameter(host, "horizon_s");
    demand->horizon_ns = s_to_ns(demand->horizon_s);
    demand->burst_factor = host->parameter(host, "burst_factor");
    demand->opened_ns = -1;
    demand->arriving_weight = demand->leaving_weight = 1;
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
    .uses = (const KvsimPart *const[]){&common_lengths, &common_expected_returns, NULL},
    .job_bytes = sizeof(DemandNotes),
    .create = create,
    .notify = notify,
};
