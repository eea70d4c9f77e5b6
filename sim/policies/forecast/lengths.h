/* Output lengths, learned from the requests that have finished and those still running.
 *
 * Kaplan-Meier over buckets about a tenth wide. A request that is running, or that stopped at its
 * cap, only shows that an output can be that long. Each pair of adapter and priority is a class,
 * shrunk towards the whole, which is shrunk towards a broad prior. Old lengths fade. */
#ifndef SIM_POLICIES_FORECAST_LENGTHS_H
#define SIM_POLICIES_FORECAST_LENGTHS_H

#include "sim/policy.h"

enum {
    STAGES = 16
};

/* The decode steps ahead, in stages, up to a length that few outputs pass. */
typedef struct {
    float start_steps[STAGES], end_steps[STAGES];
} DecodeStages;

typedef struct Lengths Lengths;

extern const KvsimPart common_lengths;

/* Takes in what has happened since the last fit, if that is enough to matter. The stages change
 * only here. */
const DecodeStages *lengths_fit(Lengths *lengths, int64_t running);

/* For each stage, the chance that the request has stopped by itself by its end, given what it
 * has generated so far. Its cap is left to the caller. Follows lengths_fit(). */
const float *lengths_stop_chances(Lengths *lengths, const KvsimJob *job);

/* Whether the last fit had no finished request to go by. */
bool lengths_are_guessed(const Lengths *lengths);

/* The mean output of recent requests like this one, within its cap; NULL is any request. */
double lengths_expected_tokens(const Lengths *lengths, const KvsimJob *job);

#endif
