/* Spreads starts out when outputs are about equally long and memory is short.
 *
 *     blocks |  /|  /|  /|     Such requests, once started together, peak and end together, and so
 *            | / | / | / |     do those that take their place: the pool is full only at each peak.
 *            +------------     Started at the rate that a full pool can serve, they keep it full.
 *
 * Even true lengths do not prevent these waves, as `allocation=oracle` shows. */
#ifndef SIM_POLICIES_FORECAST_PACING_H
#define SIM_POLICIES_FORECAST_PACING_H

#include "sim/policy.h"

typedef struct Pacing Pacing;

extern const KvsimPart common_pacing;

/* The head of the queue has to wait for blocks. */
void pacing_note_shortage(Pacing *pacing);

/* Whether it is spreading starts out. That keeps the peak within the pool by itself. */
bool pacing_is_active(const Pacing *pacing);

/* Whether a request that fits may start now. If not, a timer is set for when it may. */
bool pacing_allows(Pacing *pacing, const KvsimJob *job);

#endif
