/* A policy as users write it, NAME:key=value:key=value, resolved to components and parameters. */
#ifndef SIM_POLICIES_SPEC_H
#define SIM_POLICIES_SPEC_H

#include "sim/policies/registry.h"

enum {
    MAX_COMPONENTS = 32
};

typedef struct {
    const KvsimPart *component;
    double *values; /* one for each of its parameters */
} ChosenComponent;

typedef struct {
    ChosenComponent components[MAX_COMPONENTS]; /* each after those that it uses */
    int32_t component_count;
    int32_t decider[DECISION_COUNT]; /* indices into `components` */
    bool sees_future;
} PolicySpec;

bool policy_spec_parse(Arena *arena, const Registry *registry, const char *text,
                       bool priority_scheduling, PolicySpec *spec, KvsimError *error);

/* For a tier or a bare cache: refuses the name of an allocation or an order. */
bool policy_spec_parse_eviction(Arena *arena, const Registry *registry, const char *text,
                                PolicySpec *spec, KvsimError *error);

/* The eviction component and those that it uses, for a bare cache. Other deciders are -1. */
PolicySpec policy_spec_eviction_only(const PolicySpec *spec);

/* Whether it has only the deciders, and no component that they share. */
static inline bool policy_spec_is_simple(const PolicySpec *spec)
{
    return spec->component_count == DECISION_COUNT;
}

/* What the components keep on each request. */
size_t policy_spec_job_bytes(const PolicySpec *spec);

static inline size_t component_job_bytes(const KvsimPart *component)
{
    return (component->job_bytes + 7) / 8 * 8;
}

#endif
