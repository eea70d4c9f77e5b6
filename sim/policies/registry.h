/* The policies and components that exist, built in or from plugins, and what a policy's name means.
 */
#ifndef SIM_POLICIES_REGISTRY_H
#define SIM_POLICIES_REGISTRY_H

#include "sim/base/arena.h"
#include "sim/policy.h"

enum {
    DECISION_COUNT = KVSIM_COMMON
};

/* Built-in entries come first. Both lists end with NULL. */
typedef struct {
    const KvsimPart **components;
    const KvsimPolicy **policies;
} Registry;

/* Refuses a plugin of another ABI, an incomplete component, or a name that is taken. */
bool registry_load(Arena *arena, const KvsimPlugin *const *plugins, int32_t plugin_count,
                   Registry *registry, KvsimError *error);

/* These return NULL for an unknown name. */
const KvsimPart *registry_component(const Registry *registry, KvsimDecision decision,
                                    const char *name);
const KvsimPolicy *registry_policy(const Registry *registry, const char *name);

/* An eviction, allocation or order component also serves as a policy: `lru` with that component in
 * place. Returns the component that this name means, or NULL if it means a whole policy, or
 * nothing. */
const KvsimPart *registry_component_as_policy(const Registry *registry, const char *name);

/* The key that chooses a component: "eviction", "allocation", ... */
const char *decision_name(KvsimDecision decision);

#endif
