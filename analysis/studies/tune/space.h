/* What tune may choose. A dimension is one decision, such as the router; each of its alternatives
 * sets some options. A design takes one alternative in every dimension, and leaves only the number
 * of replicas open. */
#ifndef ANALYSIS_STUDIES_TUNE_SPACE_H
#define ANALYSIS_STUDIES_TUNE_SPACE_H

#include "analysis/common/prices.h"

enum {
    MAX_DIMENSIONS = 16,
    NOT_LISTED = -1
};

typedef struct {
    const char *name;
    const char *text; /* NULL unsets the option */
} Assignment;

typedef struct {
    const char *description; /* "the kv-cost router" */
    VECTOR(Assignment) assignments;
    const Axis *varied; /* with `varied_value`, in place of those, for a value of --vary */
    const char *varied_value;
    int64_t offload_gib_per_gpu; /* 0 for all but CPU offload, whose size follows the layout */
} Alternative;

typedef enum {
    DIMENSION_SETTING,
    DIMENSION_LAYOUT,         /* the GPU and the parallelism */
    DIMENSION_ROLES,          /* aggregated or disaggregated */
    DIMENSION_PREFILL_SETTING /* has no effect on an aggregated design */
} DimensionKind;

typedef struct {
    const char *name;
    DimensionKind kind;
    VECTOR(Alternative) alternatives;
    int given; /* the alternative that the scenario has already, or NOT_LISTED */
    int first; /* where the search starts: that one, or else the nearest to it */
} Dimension;

typedef struct {
    int picks[MAX_DIMENSIONS];
    bool is_predictive; /* under the policy and the router of that name */
} Design;

typedef struct {
    Arena *arena;
    const Scenario *scenario; /* as given, with --fix applied, and one policy */
    const Scenario *resolved; /* the same with the defaults that follow from it, if it can run */
    const Traffic *traffic;
    Prices prices;
    bool is_priced;
    bool is_narrowed; /* by --vary */
    bool fixes_prefillers;
    VECTOR(int64_t) replica_counts; /* rising; empty if any count will do */
    VECTOR(const char *) fixed;
    VECTOR(Dimension) dimensions;
} Space;

/* Reads --fix, --vary and --gpu-prices, and opens the traffic. */
bool space_open(Arena *arena, Scenario *scenario, Space *space, KvsimError *error);
/* Unless --vary named the dimensions, adds the usual ones (usual_dimensions.c). */
void space_add_usual_dimensions(Space *space, bool has_priorities);

bool space_fixes(const Space *space, const char *name);
/* Whether the option has that value in the scenario as given. */
bool space_has_value(const Space *space, const char *name, const char *text);

/* The scenario as given wherever the space has that, and otherwise the nearest to it. */
Design space_first_design(const Space *space);
bool space_has_given_design(const Space *space);
bool design_equals(const Design *design, const Design *other);
bool design_scenario(Arena *arena, const Space *space, const Design *design, Scenario **scenario,
                     KvsimError *error);

/* Adds the scenario keys that an alternative sets, with their values in the design's scenario. */
void alternative_to_json(Arena *arena, const Alternative *alternative, const Scenario *scenario,
                         cJSON *values);
/* Its changes to the scenario as given, between commas. */
NEVER_NULL const char *design_description(Arena *arena, const Space *space, const Design *design);

static inline const Alternative *design_pick(const Space *space, const Design *design,
                                             size_t dimension)
{
    return &space->dimensions.items[dimension].alternatives.items[design->picks[dimension]];
}

#endif
