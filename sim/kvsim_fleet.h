/* What stands in front of the replicas. Part of kvsim.h. */
#ifndef KVSIM_FLEET_H
#define KVSIM_FLEET_H

#include <stdint.h>

typedef struct {
    int32_t replicas;
    const char *router; /* NULL is "round-robin" */
} KvsimFleet;

#endif
