/* A policy at work on one pool: its components' states, their timers, and the host that serves
 * them. */
#ifndef SIM_POLICIES_INSTANCE_H
#define SIM_POLICIES_INSTANCE_H

#include <gsl/gsl_rng.h>

#include "sim/kv/pool.h"
#include "sim/policies/spec.h"

typedef struct Policy Policy;

typedef struct {
    KvsimHost host; /* first, so that a host is its component */
    Policy *policy;
    const ChosenComponent *chosen;
    void *state;
    size_t notes_offset; /* from the start of a KvsimJob */
    int64_t timer_ns;
} ActiveComponent;

typedef struct {
    const PolicySpec *spec; /* must outlast the policy */
    Pool *pool;             /* its owner's, made with policy_eviction() */
    int32_t block_size;
    const int64_t *now_ns;
    uint64_t seed, index; /* `index` tells this instance's random stream from the others' */
    size_t notes_offset;  /* where policy_spec_job_bytes() start, from the start of a KvsimJob */
    /* Replaces the host's functions about requests. NULL makes a bare cache. */
    void (*extend_host)(KvsimHost *host);
    void *owner;                 /* for those functions */
    const struct Future *future; /* for an eviction component that sees it; see future.h */
} PolicySetup;

typedef struct {
    void (*notify)(void *state, KvsimEvent event, const KvsimJob *job);
    void *state;
} Listener;

struct Policy {
    PolicySetup setup;
    Arena *arena;
    ActiveComponent *components;
    VECTOR(Listener) listeners; /* the components that have a notify() */
    Listener lookups;           /* a tier's built-in component may ask to hear of arrivals */
    int64_t next_timer_ns;
    gsl_rng *random;
};

static inline const KvsimEviction *policy_eviction(const PolicySpec *spec)
{
    return spec->components[spec->decider[KVSIM_EVICTION]].component->eviction;
}

/* Creates the components. The policy must not move afterwards. */
void policy_init(Policy *policy, Arena *arena, const PolicySetup *setup);

static inline ActiveComponent *policy_decider(const Policy *policy, KvsimDecision decision)
{
    return &policy->components[policy->setup.spec->decider[decision]];
}

static inline Policy *policy_of(KvsimHost *host)
{
    return ((ActiveComponent *)host)->policy;
}

/* For the create() of an eviction policy that keeps notes, and knows when they let runs fold. */
static inline void policy_allow_folding(KvsimHost *host, FoldRule rule)
{
    rule.is_allowed = true;
    policy_of(host)->setup.pool->copies.folding = rule;
}

void policy_tell_components(Policy *policy, KvsimEvent event, const KvsimJob *job);

static inline void policy_notify(Policy *policy, KvsimEvent event, const KvsimJob *job)
{
    if (policy->listeners.count > 0) {
        policy_tell_components(policy, event, job);
    }
}

/* Tells a tier's policy that a request has arrived on a replica that it serves. */
static inline void policy_note_lookup(Policy *policy, const KvsimJob *job)
{
    if (policy->lookups.notify != NULL) {
        policy->lookups.notify(policy->lookups.state, KVSIM_EVENT_ARRIVED, job);
    }
}

/* Fires the timers that are due. */
void policy_fire_timers(Policy *policy);

#endif
