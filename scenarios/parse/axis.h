/* One --vary: an option and the values that it takes in turn.
 *
 *     kv-blocks=2000,4000           a list
 *     replicas=1..8                 a range, both ends included
 *     rate-scale=0.5..2:0.25        with a step
 *     kv-blocks=1000..64000:x2      with a factor
 *     tier=none,dram:1TB+nvme:4TB   + joins the items of an option that takes several
 *
 * Commas inside brackets or braces do not divide values. */
#ifndef SCENARIOS_PARSE_AXIS_H
#define SCENARIOS_PARSE_AXIS_H

#include "scenarios/parse/scenario.h"

enum {
    MAX_POINTS = 10000
};

typedef struct {
    const Option *option;
    const char *text;            /* the whole of it, with any paths made absolute */
    VECTOR(const char *) values; /* each valid for the option, and none twice */
} Axis;

bool axis_parse(Arena *arena, const Scenario *scenario, const OptionValue *vary, Axis *axis,
                KvsimError *error);
/* Gives the option one of the values. */
bool axis_apply(Arena *arena, const Axis *axis, const char *value, Scenario *scenario,
                KvsimError *error);

#endif
