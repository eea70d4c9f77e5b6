/* A replay's figures over the time that has traffic, so that an idle gap or a late row changes none
 * of them. Verdicts rest on these. A result's own figures are over its whole duration. */
#ifndef ANALYSIS_COMMON_ACTIVE_TIME_H
#define ANALYSIS_COMMON_ACTIVE_TIME_H

#include "sim/base/numbers.h"
#include "sim/kvsim.h"

static inline double active_time_s(const KvsimResult *result)
{
    return result->duration_s - result->idle_s;
}

static inline double active_rate_per_s(const KvsimResult *result, int64_t count)
{
    return share_of((double)count, active_time_s(result));
}

/* Of the time that the replicas were paid for, the share with traffic. What an autoscaler keeps
 * beyond its minimum counts as the traffic's, even while that is idle. */
double active_paid_share(const KvsimConfig *config, const KvsimResult *result);

/* A share of the replicas' time, such as `gpu_busy`, as a share of their time with traffic. */
static inline double active_share_of(const KvsimConfig *config, const KvsimResult *result,
                                     double share)
{
    return MIN(1, share / active_paid_share(config, result));
}

#endif
