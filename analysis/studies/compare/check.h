/* One metric of one policy, in both results, and the verdict on it. */
#ifndef ANALYSIS_STUDIES_COMPARE_CHECK_H
#define ANALYSIS_STUDIES_COMPARE_CHECK_H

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

/* Fills `object`. Its "verdict" is "ok", "improved", "regressed", "missing", or "noise" for a
 * change past the tolerance whose interval, at this confidence, takes in no change at all. */
void check_to_json(Arena *arena, const Check *check, double confidence, cJSON *object);

#endif
