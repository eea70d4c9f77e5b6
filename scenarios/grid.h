/* The points that --vary asks for: every combination of its axes, numbered from 0 with the last
 * axis moving fastest. Without --vary there is one point, the scenario itself. A command takes the
 * option group "vary". An open grid never changes, so threads may share it. */
#ifndef SCENARIOS_GRID_H
#define SCENARIOS_GRID_H

#include "scenarios/parse/axis.h"
#include "scenarios/plan.h"

/* The files that some of the points share. */
typedef struct {
    Traffic *traffic;    /* NULL if they could not be read */
    const char *failure; /* then, why */
} GridInput;

typedef struct {
    Scenario *scenario; /* what the points have in common: echo this as `config` */
    VECTOR(Axis) axes;
    size_t point_count;
    VECTOR(GridInput) inputs;
} Grid;

/* Checks every value and reads each trace, once. It fails if no point has any traffic. */
bool grid_open(Arena *arena, const Scenario *scenario, Grid *grid, KvsimError *error);

/* A point's own scenario, and the traffic to pass to plan_build() with it. A failure here or there
 * is that point's alone: the model does not fit, say. */
bool grid_point(Arena *arena, const Grid *grid, size_t point, Scenario **scenario,
                const Traffic **earlier, KvsimError *error);

/* NULL if the option is not varied. */
const Axis *grid_axis(const Grid *grid, const char *name);
/* Adds the point's {"kv_blocks": 2000, "gpu": "h200"} to `object`. */
void grid_values_to_json(Arena *arena, const Grid *grid, size_t point, cJSON *object);

#endif
