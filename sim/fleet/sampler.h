/* Shows the observer the whole fleet at the times that it asks for. */
#ifndef SIM_FLEET_SAMPLER_H
#define SIM_FLEET_SAMPLER_H

#include "sim/fleet/request.h"

typedef struct {
    Event event;
    VECTOR(KvsimGauges) gauges;
    int64_t held_until_ns; /* a sample that waits for the next arrival; negative if none does */
    int64_t taken_since_an_end;
} Sampler;

void sampler_init(Fleet *fleet);
/* At each arrival: starts the samples, or resumes them after an idle time. */
void sampler_wake(Fleet *fleet);
void sampler_finish(Fleet *fleet);

#endif
