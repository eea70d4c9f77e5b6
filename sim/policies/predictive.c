/* The queue tells what memory will be needed and when, so this policy acts before it runs out. */
#include "sim/policy.h"

const KvsimPolicy policy_predictive = {
    .name = "predictive",
    .summary = "admits by projected peak, evicts by expected reuse, and prefetches for the queue",
    .eviction = "predictive",
    .allocation = "forecast",
    .order = "biased",
    .victim = "least-work",
    .prefetch = "queue",
};
