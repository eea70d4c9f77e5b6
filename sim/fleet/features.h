/* What a run may have besides its replicas: a router, limits, clients that retry, shared storage.
 *
 * A feature is a `const FleetFeature` beside its code, which the build finds. Each one must declare
 * when it lets replicas run out of step (see partitions.h); if it does not, they may not. */
#ifndef SIM_FLEET_FEATURES_H
#define SIM_FLEET_FEATURES_H

#include "sim/fleet/request.h"

typedef struct {
    bool (*is_on)(const Fleet *fleet); /* NULL is always */
    void (*start)(Fleet *fleet);       /* at the first arrival; may be NULL */
    /* True if nothing that it does makes one replica depend on another. NULL is never. */
    bool (*allows_partitions)(const Fleet *fleet);
} FleetFeature;

void features_start(Fleet *fleet);
bool features_allow_partitions(const Fleet *fleet);

#endif
