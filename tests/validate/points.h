/* The measured operating points that the datasheet estimate is fitted to and judged on: the closed
 * loops of serving/endpoints.csv, and the means of the runs that were timed request by request. */
#ifndef TESTS_VALIDATE_POINTS_H
#define TESTS_VALIDATE_POINTS_H

#include "models/timing/estimate.h"
#include "models/timing/measured.h"
#include "tests/validate/validation.h"

/* Means, in seconds. A TTFT that no client measured is NaN. */
typedef struct {
    double tpot_s, ttft_s;
} Means;

/* What a replay under the shipped constants did, as far as the surrogate needs it. */
typedef struct {
    double batch; /* requests that a rank decodes at once */
    double prompt_tokens, output_tokens;
    double token_budget, ranks, prefill_interval;
    bool disaggregated, mixes_prefills;
    bool in_waves; /* equal lengths keep the clients together, so their prompts share steps */
    /* The mean TTFT's parts: waiting for a request to end, for other prefills, and its own. */
    double held_s, queued_s, prefill_s;
} ReplayedLoad;

typedef struct {
    const cJSON *row;  /* of endpoints.csv; empty for a timed run */
    const char *label; /* of a timed run; NULL for a row */
    const char *family, *gpu;
    const char *scenario; /* the members of its JSON */
    Means measured;
    double age_months; /* before January 2026, which the constants are for */
    double weight;     /* in a fit */

    /* From points_prepare(). */
    const char *failure;    /* why it cannot be replayed, or NULL */
    Operators operators[2]; /* of its decoders, and of its prefillers if it has any */
    DeploymentKind kind;
    ProfileSubject subject;
    const char *layout;
    ErrorBar stated;
    ReplayedLoad load;
    Means shipped; /* its replay under the shipped constants */
} MeasuredPoint;

typedef VECTOR(MeasuredPoint) Points;

/* What a point's times are worked out from. */
typedef struct {
    Efficiency efficiency;
    const MeasuredProfile *profile; /* or NULL */
} Constants;

/* The scenario members of all that a row says of its deployment, without its load. */
const char *row_deployment(Arena *arena, const cJSON *row);

/* Every `stride`-th row that has at most `max_requests`, and the timed runs. */
Points points_read(const Validation *validation, size_t stride, double max_requests);
/* Replays each under the shipped constants. Returns those that could be, and reports the rest. */
Points points_prepare(Validation *validation, Points all);

StepCosts point_costs(const MeasuredPoint *point, size_t group, const Constants *constants);
/* Replays point i under `constants[i]`. Gives NaN where that is NULL. */
Means *points_replay(const Validation *validation, const Points *points,
                     const Constants *const *constants);

#endif
