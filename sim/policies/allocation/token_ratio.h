/* SGLang's new-token ratio: the share of their remaining outputs that running requests are charged.
 * Its scheduler uses it, and so does the allocation policy that brings the rule to other engines.
 */
#ifndef SIM_POLICIES_ALLOCATION_TOKEN_RATIO_H
#define SIM_POLICIES_ALLOCATION_TOKEN_RATIO_H

#include "sim/base/numbers.h"

#define TOKEN_RATIO_CLIP_TOKENS 4096     /* no output is charged more */
#define TOKEN_RATIO_RETRACTION_TOKENS 20 /* that each request is sure of after a retraction */

static inline double token_ratio_start(double schedule_conservativeness)
{
    return MIN(0.7 * schedule_conservativeness, 1);
}

/* It falls in a straight line, from the starting ratio to 0.14 of that in 600 decode steps. */
static inline double token_ratio_after(double starting_ratio, double set_ratio, int64_t steps)
{
    const double min_ratio = starting_ratio * 0.14;
    return MAX(set_ratio - (starting_ratio - min_ratio) / 600.0 * (double)steps, min_ratio);
}

#endif
