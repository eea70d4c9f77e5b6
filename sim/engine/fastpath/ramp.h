/* Steps whose times rise along a straight line. Their sums have closed forms, which are in integers
 * and so equal to adding the steps one by one. */
#ifndef SIM_ENGINE_FASTPATH_RAMP_H
#define SIM_ENGINE_FASTPATH_RAMP_H

#include <math.h>

#include "sim/engine/clock.h"

/* These keep a fast-forward's sums within 64 bits. A longer one is taken in parts. */
#define MAX_JOBS_BY_STEPS_CUBED 1e18
#define LONGEST_RAMP_PS 1e18

typedef struct {
    int64_t first_ps, rise_ps;
} Ramp;

static inline int64_t triangle(int64_t count)
{
    return count * (count - 1) / 2;
}

static inline int64_t ramp_time_ps(Ramp ramp, int64_t steps)
{
    return steps * ramp.first_ps + triangle(steps) * ramp.rise_ps;
}

static inline Instant ramp_end(Ramp ramp, Instant start, int64_t steps)
{
    return instant_after(start, ramp_time_ps(ramp, steps));
}

/* As many of the steps as can be summed at once. */
static inline int64_t ramp_safe_steps(Ramp ramp, int64_t jobs, int64_t steps)
{
    for (; steps > 0; steps /= 2) {
        const double count = (double)steps;
        const double last_ps = (double)ramp.first_ps + (count + 1) * (double)ramp.rise_ps;
        if ((count + 1) * last_ps <= LONGEST_RAMP_PS &&
            (double)jobs * count * count * count <= MAX_JOBS_BY_STEPS_CUBED) {
            break;
        }
    }
    return steps;
}

/* How many of the first `max_steps` end before `time_ns`. */
static inline int64_t ramp_steps_before(Ramp ramp, Instant start, int64_t max_steps,
                                        int64_t time_ns)
{
    const int64_t within_ps = ps_between(start, (Instant){time_ns, 0});
    if (ramp.first_ps >= within_ps) {
        return 0;
    }
    /* The root of the quadratic, corrected for rounding. */
    const double rise = (double)ramp.rise_ps;
    const double first = (double)ramp.first_ps - rise / 2;
    const double root =
        2 * (double)within_ps / (first + sqrt(first * first + 2 * rise * (double)within_ps));
    int64_t steps = (int64_t)MIN(root, (double)max_steps);
    while (ramp_time_ps(ramp, steps) >= within_ps) {
        steps--;
    }
    while (steps < max_steps && ramp_time_ps(ramp, steps + 1) < within_ps) {
        steps++;
    }
    return steps;
}

#endif
