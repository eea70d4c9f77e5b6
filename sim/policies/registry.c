#include "sim/policies/registry.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/settings.h"

#define ENTRY(name) extern const KvsimPart name;
#include "registry/KvsimPart.inc"
#undef ENTRY
#define ENTRY(name) extern const KvsimPolicy name;
#include "registry/KvsimPolicy.inc"
#undef ENTRY

#define ENTRY(name) &(name),
static const KvsimPart *const BUILT_IN_COMPONENTS[] = {
#include "registry/KvsimPart.inc"
    NULL};
static const KvsimPolicy *const BUILT_IN_POLICIES[] = {
#include "registry/KvsimPolicy.inc"
    NULL};
#undef ENTRY

const char *decision_name(KvsimDecision decision)
{
    static const char *const names[] = {"eviction", "allocation", "order",
                                        "victim",   "prefetch",   "common"};
    return names[decision];
}

const KvsimPart *registry_component(const Registry *registry, KvsimDecision decision,
                                    const char *name)
{
    for (const KvsimPart **component = registry->components; *component != NULL; component++) {
        if ((*component)->decision == decision && strcmp((*component)->name, name) == 0) {
            return *component;
        }
    }
    return NULL;
}

const KvsimPolicy *registry_policy(const Registry *registry, const char *name)
{
    for (const KvsimPolicy **policy = registry->policies; *policy != NULL; policy++) {
        if (strcmp((*policy)->name, name) == 0) {
            return *policy;
        }
    }
    return NULL;
}

const KvsimPart *registry_component_as_policy(const Registry *registry, const char *name)
{
    const KvsimPart *component = NULL;
    for (KvsimDecision decision = 0; component == NULL && decision <= KVSIM_ORDER; decision++) {
        component = registry_component(registry, decision, name);
    }
    return registry_policy(registry, name) == NULL ? component : NULL;
}

static bool has_its_table(const KvsimPart *component)
{
    switch (component->decision) {
    case KVSIM_EVICTION:
        return component->eviction != NULL && component->eviction->rank != NULL;
    case KVSIM_ALLOCATION:
        return component->allocation != NULL;
    case KVSIM_ORDER:
        return component->order != NULL && component->order->rank != NULL;
    case KVSIM_VICTIM:
        return component->victim != NULL && component->victim->choose != NULL;
    case KVSIM_PREFETCH:
    case KVSIM_COMMON:
        return true;
    }
    return false;
}

static bool check_name(const char *name, KvsimError *error)
{
    return settings_name_is_valid(name) ||
           FAIL(error,
                "each component and policy of a plugin needs a name without ',', ':' or '='");
}

static bool check_component(const Registry *registry, const KvsimPart *component, KvsimError *error)
{
    if (!check_name(component->name, error)) {
        return false;
    }
    if (!has_its_table(component)) {
        return FAIL(error,
                    "the plugin's component \"%s\" lacks the functions that its decision needs",
                    component->name);
    }
    if (component->sees_future && !strstr(component->name, "oracle") &&
        !strstr(component->name, "belady")) {
        return FAIL(error,
                    "the plugin's component \"%s\" sees the future: put \"oracle\" in its name",
                    component->name);
    }
    return registry_component(registry, component->decision, component->name) == NULL ||
           FAIL(error, "there is already a component %s=%s: rename the plugin's",
                decision_name(component->decision), component->name);
}

static bool check_policy(const Registry *registry, const KvsimPolicy *policy, KvsimError *error)
{
    return check_name(policy->name, error) &&
           (registry_policy(registry, policy->name) == NULL ||
            FAIL(error, "there is already a policy \"%s\": rename the plugin's", policy->name));
}

bool registry_load(Arena *arena, const KvsimPlugin *const *plugins, int32_t plugin_count,
                   Registry *registry, KvsimError *error)
{
    size_t components = COUNT_OF(BUILT_IN_COMPONENTS);
    size_t policies = COUNT_OF(BUILT_IN_POLICIES);
    registry->components = ARENA_ARRAY(arena, const KvsimPart *, components);
    registry->policies = ARENA_ARRAY(arena, const KvsimPolicy *, policies);
    memcpy(registry->components, BUILT_IN_COMPONENTS, sizeof BUILT_IN_COMPONENTS);
    memcpy(registry->policies, BUILT_IN_POLICIES, sizeof BUILT_IN_POLICIES);
    for (int32_t i = 0; i < plugin_count; i++) {
        if (plugins[i]->abi != KVSIM_POLICY_ABI) {
            return FAIL(error,
                        "the plugin has ABI version %d and this kvsim has %d: build it again "
                        "against this kvsim's policy.h",
                        plugins[i]->abi, KVSIM_POLICY_ABI);
        }
        for (const KvsimPart *const *component = plugins[i]->parts; component && *component;
             component++) {
            if (!check_component(registry, *component, error)) {
                return false;
            }
            registry->components =
                arena_resize(arena, registry->components, ++components, sizeof *component);
            registry->components[components - 2] = *component;
            registry->components[components - 1] = NULL;
        }
        for (const KvsimPolicy *const *policy = plugins[i]->policies; policy && *policy; policy++) {
            if (!check_policy(registry, *policy, error)) {
                return false;
            }
            registry->policies =
                arena_resize(arena, registry->policies, ++policies, sizeof *policy);
            registry->policies[policies - 2] = *policy;
            registry->policies[policies - 1] = NULL;
        }
    }
    return true;
}
