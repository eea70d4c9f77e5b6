/* When requests arrive: a process that spaces them, and a rate that may change with time.
 *
 *     rate(t) = rate x ramp(t) x cycle(t) x the factors of the bursts that cover t
 *
 * The process draws gaps with a mean of 1, and each arrival comes when the integral of rate(t) has
 * grown by its gap. So any process takes any shape, and keeps its mean. A burst of a known number
 * of requests comes on top, evenly spread. */
#ifndef TRACES_GENERATOR_ARRIVALS_H
#define TRACES_GENERATOR_ARRIVALS_H

#include "traces/generator/distribution.h"

#define LONGEST_PAUSE_S 1e7
#define LONGEST_WORKLOAD_S 3e9
#define HIGHEST_RATE_PER_S 1e9
#define MAX_REQUESTS INT64_C(1000000000000)
#define MAX_CLIENTS 1000000
#define MIN_GAP_CV 0.01
#define MAX_GAP_CV 30

typedef enum {
    ARRIVALS_POISSON,
    ARRIVALS_EVEN,
    ARRIVALS_GAMMA,
    ARRIVALS_ON_OFF,
    ARRIVALS_CLOSED_LOOP /* has no times of its own, and so no clock */
} ArrivalProcess;

typedef struct {
    double at_s, factor;
} RampPoint;

typedef struct {
    double at_s, duration_s;
    double every_s; /* 0 is once */
    double factor;
    int64_t requests; /* in place of a factor */
} Burst;

typedef struct {
    ArrivalProcess process;
    double rate_per_s;
    double cv;          /* of gamma gaps */
    double on_s, off_s; /* the means of exponential spells */
    const RampPoint *ramp;
    size_t ramp_count;
    double cycle_period_s, cycle_amplitude, cycle_peak_s; /* a period of 0 is no cycle */
    const Burst *bursts;
    size_t burst_count;
    int64_t clients;      /* of a closed loop */
    Distribution think_s; /* between one client's requests */
} Arrivals;

bool arrivals_read(Key key, Arrivals *arrivals);
/* Whether they stop by themselves. */
bool arrivals_end(const Arrivals *arrivals);

typedef struct ArrivalClock ArrivalClock;

/* `end_s` may be infinite. The arrivals must outlive the clock. */
NEVER_NULL ArrivalClock *arrival_clock_create(Arena *arena, const Arrivals *arrivals, double end_s,
                                              gsl_rng *random);
/* The times never fall, and stay below `end_s`. */
KvsimNext arrival_clock_next(ArrivalClock *clock, int64_t *arrival_ns, KvsimError *error);

#endif
