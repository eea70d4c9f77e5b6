/* GSL generators, one stream per subsystem, so that one's draws never shift another's. */
#ifndef SIM_BASE_RANDOM_H
#define SIM_BASE_RANDOM_H

#include <gsl/gsl_rng.h>

#include "sim/base/arena.h"

/* `index` tells apart streams of one name: a replica, a tenant. */
NEVER_NULL gsl_rng *random_stream(Arena *arena, uint64_t seed, const char *name, uint64_t index);

#endif
