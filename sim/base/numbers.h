/* Small arithmetic that every layer needs. */
#ifndef SIM_BASE_NUMBERS_H
#define SIM_BASE_NUMBERS_H

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* For the few functions on the path of every step, whose calls would add 5% to a replay. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define PS_PER_NS INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* For sums that must stay exact, whatever order they are added in. */
__extension__ typedef __int128 Wide;

static inline int64_t ceil_div(int64_t dividend, int64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

static inline double ns_to_s(int64_t time_ns)
{
    return (double)time_ns / (double)NS_PER_S;
}

/* Rounds to the nearest nanosecond. The caller has checked the range. */
static inline int64_t s_to_ns(double time_s)
{
    return (int64_t)(time_s * (double)NS_PER_S + (time_s < 0 ? -0.5 : 0.5));
}

/* part / whole, or 0 where there is no whole. */
static inline double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

#endif
