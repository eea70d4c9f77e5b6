/* One metric of one policy, in both results, and the verdict on it. */
#ifndef ANALYSIS_STUDIES_COMPARE_CHECK_H
#define ANALYSIS_STUDIES_COMPARE_CHECK_H

#include "analysis/common/interval.h"
#include "analysis/studies/compare/tolerances.h"

typedef struct {
    const Rule *rule;
    double kv_blocks; /* the capacity, in a result of `cache`; otherwise 0 */
    /* A pair of figures for each repeat. The candidate's are NaN where it has none. */
    const double *base, *candidate;
    size_t count;
} Check;

typedef VECTOR(Check) Checks;

/* Reads the metric from two runs or two points of a curve; `candidate` may be NULL. With `repeats`
 * above 1 it reads that many values of the runs' "intervals". Adds no check if the base did not
 * measure the metric. */
bool checks_add(Arena *arena, Checks *checks, Check check, const cJSON *base,
                const cJSON *candidate, size_t repeats, KvsimError *error);

/* Whether the change differs from repeat to repeat, so that chance could have made it. */
bool check_is_noisy(const Check *check);

typedef enum {
    CHECK_OK,
    CHECK_IMPROVED,
    CHECK_NOISE, /* past the tolerance, but its interval takes in no change at all */
    CHECK_REGRESSED,
    CHECK_MISSING
} CheckVerdict;

typedef struct {
    CheckVerdict verdict;
    double base, candidate; /* means over the repeats */
    double allowed;
    Interval change;
} CheckOutcome;

CheckOutcome check_judge(Arena *arena, const Check *check, double confidence);

static inline bool check_fails(const CheckOutcome *outcome)
{
    return outcome->verdict == CHECK_REGRESSED || outcome->verdict == CHECK_MISSING;
}

void check_to_json(Arena *arena, const Check *check, const CheckOutcome *outcome, cJSON *object);

#endif
