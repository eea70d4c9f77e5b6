/* The stages that give requests other times and keep their order. */
#ifndef TRACES_TRANSFORMS_RETIME_H
#define TRACES_TRANSFORMS_RETIME_H

#include "traces/generator/arrivals.h"
#include "traces/transforms/stream.h"

/* Divides every time, and every follower's pause, by `scale`. */
KvsimSource with_rate_scale(Arena *arena, KvsimSource input, double scale);
/* What that makes of one time. It stops at KVSIM_MAX_TIME_NS. */
int64_t scaled_time_ns(int64_t time_ns, double scale);

/* Starts each chain at the next of these arrivals, which are not a closed loop. */
KvsimSource with_arrivals(Arena *arena, KvsimSource input, const Arrivals *arrivals,
                          gsl_rng *random);

/* Assigns the requests to clients that each send one when their last has ended. A conversation
 * stays with one client, and anything else goes to the client with least to do. Holds the whole
 * input. */
KvsimSource with_closed_loop(Arena *arena, KvsimSource input, int64_t clients);

#endif
