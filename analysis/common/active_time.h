/* A replay's figures over the time that has traffic, so that an idle gap or a late row changes none
 * of them. */
#ifndef ANALYSIS_COMMON_ACTIVE_TIME_H
#define ANALYSIS_COMMON_ACTIVE_TIME_H

#include "sim/kvsim.h"

static inline double active_time_s(const KvsimResult *result)
{
    return result->duration_s - result->idle_s;
}

/* Of the time that the replicas were paid for, the share with traffic. What an autoscaler keeps
 * beyond its minimum counts as the traffic's, even while that is idle. */
double active_paid_share(const KvsimConfig *config, const KvsimResult *result);

/* Restates the result's rates and shares of time. */
void active_time_apply(const KvsimConfig *config, KvsimResult *result);

#endif
