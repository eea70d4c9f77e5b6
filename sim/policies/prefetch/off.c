#include "sim/policy.h"

const KvsimPart prefetch_off = {
    .name = "off",
    .summary = "load from a lower tier only when a request's turn comes",
    .decision = KVSIM_PREFETCH,
};
