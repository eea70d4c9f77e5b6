/* How short of free blocks the watermark controller takes a replica to be. */
#ifndef SIM_FLEET_PRESSURE_H
#define SIM_FLEET_PRESSURE_H

#include <stdint.h>

typedef enum {
    PRESSURE_NONE,
    PRESSURE_LOW_WATER,
    PRESSURE_EMERGENCY
} PressureLevel;

typedef struct {
    PressureLevel level;
    int64_t max_in_flight; /* those that were running when the low-water mark was crossed */
    int64_t from_ns;       /* when admission control acts on it */
} Pressure;

#endif
