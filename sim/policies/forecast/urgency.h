/* The range of priorities among recent arrivals. "High" and "low" mean nothing without it. */
#ifndef SIM_POLICIES_FORECAST_URGENCY_H
#define SIM_POLICIES_FORECAST_URGENCY_H

#include "sim/base/numbers.h"
#include "sim/policy.h"

/* A priority is forgotten after one to two times this many arrivals without it. */
#define URGENCY_ARRIVALS 500

typedef struct {
    int32_t highest, lowest;       /* the highest priority is the least number */
    int32_t longest_prompt_tokens; /* at the highest */
} PriorityRange;

/* Zeroed at first. */
typedef struct {
    PriorityRange recent; /* covers `newest` and as many arrivals before them */
    PriorityRange newest;
    int64_t arrivals;
} Urgency;

static inline void priority_range_add(PriorityRange *range, const KvsimJob *job)
{
    if (job->priority < range->highest) {
        range->highest = job->priority;
        range->longest_prompt_tokens = 0;
    }
    if (job->priority == range->highest) {
        range->longest_prompt_tokens = MAX(range->longest_prompt_tokens, job->prompt_tokens);
    }
    range->lowest = MAX(range->lowest, job->priority);
}

static inline void urgency_add(Urgency *urgency, const KvsimJob *job)
{
    if (urgency->arrivals % URGENCY_ARRIVALS == 0) {
        const PriorityRange alone = {job->priority, job->priority, 0};
        urgency->recent = urgency->arrivals > 0 ? urgency->newest : alone;
        urgency->newest = alone;
    }
    urgency->arrivals++;
    priority_range_add(&urgency->recent, job);
    priority_range_add(&urgency->newest, job);
}

/* 0 for the highest priority, and for all where there is only one; 1 for the lowest. */
static inline double urgency_lowness(const Urgency *urgency, const KvsimJob *job)
{
    const PriorityRange *range = &urgency->recent;
    const double lowness =
        share_of((double)job->priority - range->highest, (double)range->lowest - range->highest);
    return MIN(MAX(lowness, 0), 1);
}

#endif
