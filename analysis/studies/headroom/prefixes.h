/* The cached prefixes of a group's busiest pool, once its active blocks have been measured. */
#ifndef ANALYSIS_STUDIES_HEADROOM_PREFIXES_H
#define ANALYSIS_STUDIES_HEADROOM_PREFIXES_H

#include "analysis/studies/headroom/demand.h"

/* Only the group that computes prompts has a working set. */
bool prefixes_measure_working_set(Arena *arena, FleetDemand *demand, KvsimError *error);
/* Fills each window's `retained_blocks`. */
bool prefixes_measure_retained(Arena *arena, FleetDemand *demand, size_t group, KvsimError *error);

#endif
