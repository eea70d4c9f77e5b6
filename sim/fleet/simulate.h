/* kvsim_run() for a caller whose source or observer allocates from arenas. When one of those runs
 * out of memory it unwinds past the run, so the run's own memory must hang from the caller's. */
#ifndef SIM_FLEET_SIMULATE_H
#define SIM_FLEET_SIMULATE_H

#include "sim/base/arena.h"

/* The working memory stays in `scratch`. The result is for kvsim_result_free(); NULL on failure. */
KvsimResult *fleet_simulate(Arena *scratch, const KvsimConfig *config, const KvsimSource *source,
                            const KvsimObserver *observer, KvsimError *error);

#endif
