/* A replica's clock. Steps last whole picoseconds and the clock carries the remainder, so that
 * adding many steps at once gives the same time as adding them one by one. */
#ifndef SIM_ENGINE_CLOCK_H
#define SIM_ENGINE_CLOCK_H

#include "sim/base/numbers.h"

/* About 53 days. */
#define LONGEST_GAP_PS (INT64_C(1) << 62)

typedef struct {
    int64_t ns;
    int64_t ps; /* 0 to 999 */
} Instant;

static inline Instant instant_after(Instant start, int64_t time_ps)
{
    const uint64_t total_ps = (uint64_t)(start.ps + time_ps);
    return (Instant){start.ns + (int64_t)(total_ps / PS_PER_NS), (int64_t)(total_ps % PS_PER_NS)};
}

/* At most LONGEST_GAP_PS, and 0 if `end` comes first. */
static inline int64_t ps_between(Instant start, Instant end)
{
    const int64_t gap_ns = end.ns - start.ns;
    if (gap_ns < 0 || gap_ns >= LONGEST_GAP_PS / PS_PER_NS) {
        return gap_ns < 0 ? 0 : LONGEST_GAP_PS;
    }
    return MAX(gap_ns * PS_PER_NS + end.ps - start.ps, 0);
}

#endif
