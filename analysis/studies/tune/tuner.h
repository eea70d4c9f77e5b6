/* The replays of a tune study. Each is made once, and stopped as soon as it has missed the SLO. */
#ifndef ANALYSIS_STUDIES_TUNE_TUNER_H
#define ANALYSIS_STUDIES_TUNE_TUNER_H

#include "analysis/common/arrivals.h"
#include "analysis/common/fleet_size.h"
#include "analysis/common/probe.h"
#include "analysis/studies/tune/space.h"

/* A design, with what can be known of it without a replay. */
typedef struct {
    Design design;
    const char *failure; /* why no number of its replicas can meet the SLO; then no more is set */
    FleetSize given_size;
    FleetRates gpus;
    FleetRates cost;     /* the price for an hour or, without prices, the GPUs */
    FleetRates gpu_cost; /* the same without the tiers */
    double step_error;
    double effort; /* of replaying it, against a design of one stage and one rank */
} Blueprint;

typedef struct {
    bool on_excerpt; /* the busiest part of a long trace */
    StepSpeed speed;
} Conditions;

/* A design at one size, replayed. */
typedef struct {
    const Blueprint *blueprint;
    FleetSize size;
    Conditions conditions;
    bool runs_to_end;
    Probe probe;
} Evaluation;

typedef VECTOR(const Evaluation *) Evaluations;

typedef struct {
    const Study *study;
    const Space *space;
    Slos slos;
    ArrivalSpan span;
    int64_t excerpt_requests; /* 0 if the trace is short enough to search whole */
    double excerpt_from_s;
    VECTOR(const Blueprint *) blueprints;
    Evaluations evaluations; /* in the order in which they were made */
    size_t other_replays;    /* of the scenario as given, unless that is among them */
    double whole_replays;    /* their work, with a stopped or partial replay as its share of one */
    double effort;           /* the same, with each weighed by its design's */
    int64_t pruned;          /* designs that needed no replay */
    /* After a failure every evaluation misses, so that the search runs out by itself. */
    bool failed;
    KvsimError *error;
} Tuner;

bool tuner_init(Tuner *tuner, const Study *study, const Space *space, KvsimError *error);

/* Counts the replay of the scenario as given, and keeps it if the search could ask for it. */
void tuner_adopt_given(Tuner *tuner, FleetSize size, const Probe *probe);

static inline size_t tuner_replay_count(const Tuner *tuner)
{
    return tuner->evaluations.count + tuner->other_replays;
}

NEVER_NULL const Blueprint *tuner_blueprint(Tuner *tuner, Design design);
/* The plan that an evaluation replays. */
bool evaluation_plan(Arena *arena, const Tuner *tuner, const Evaluation *evaluation, Plan *plan,
                     KvsimError *error);

/* Replays those that are new, on all threads, and fills `done` with all of them. */
void tuner_replay_all(Tuner *tuner, const Evaluation *wanted, size_t count,
                      const Evaluation **done);
NEVER_NULL const Evaluation *tuner_replay(Tuner *tuner, Evaluation wanted);

static inline double evaluation_cost(const Evaluation *evaluation)
{
    return fleet_total(&evaluation->blueprint->cost, evaluation->size);
}

static inline double evaluation_gpus(const Evaluation *evaluation)
{
    return fleet_total(&evaluation->blueprint->gpus, evaluation->size);
}

static inline bool evaluation_passes(const Evaluation *evaluation)
{
    return evaluation != NULL && probe_meets_slo(&evaluation->probe);
}

/* Beyond the rounding of prices. */
static inline bool cost_is_lower(double cost, double other)
{
    return cost < other * (1 - 1e-9);
}

/* ---- sizing.c ---- */

typedef enum {
    SIZE_FROM_AFAR, /* the start is a guess */
    SIZE_FROM_NEAR, /* it is close to the answer */
    SIZE_DOWN_FROM  /* only it and smaller fleets are of interest */
} SizeStart;

/* The cheapest size of the design that meets the SLO or, if none does, the nearest miss. */
NEVER_NULL const Evaluation *tuner_size(Tuner *tuner, const Blueprint *blueprint,
                                        Conditions conditions, FleetSize start, SizeStart how);

/* The largest size that costs less than `cost` by those rates; it has no replicas if none does. A
 * disaggregated design spends about `prefill_share` of that on its prefillers. */
FleetSize tuner_size_below(const Tuner *tuner, const Blueprint *blueprint, const FleetRates *rates,
                           double cost, double prefill_share);
/* A size of the design that costs about what the evaluation does. */
FleetSize tuner_size_like(const Tuner *tuner, const Blueprint *blueprint,
                          const Evaluation *evaluation);
/* Of the cost of its GPUs; a half for an aggregated fleet. */
double evaluation_prefill_share(const Evaluation *evaluation);

#endif
