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
static const KvsimPart *const BUILT_IN_PARTS[] = {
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

const KvsimPart *registry_part(const Registry *registry, KvsimDecision decision, const char *name)
{
    for (const KvsimPart **part = registry->parts; *part != NULL; part++) {
        if ((*part)->decision == decision && strcmp((*part)->name, name) == 0) {
            return *part;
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

const KvsimPart *registry_part_as_policy(const Registry *registry, const char *name)
{
    const KvsimPart *part = NULL;
    for (KvsimDecision decision = 0; part == NULL && decision <= KVSIM_ORDER; decision++) {
        part = registry_part(registry, decision, name);
    }
    return registry_policy(registry, name) == NULL ? part : NULL;
}

static bool has_its_table(const KvsimPart *part)
{
    switch (part->decision) {
    case KVSIM_EVICTION:
        return part->eviction != NULL && part->eviction->rank != NULL;
    case KVSIM_ALLOCATION:
        return part->allocation != NULL;
    case KVSIM_ORDER:
        return part->order != NULL && part->order->rank != NULL;
    case KVSIM_VICTIM:
        return part->victim != NULL && part->victim->choose != NULL;
    case KVSIM_PREFETCH:
    case KVSIM_COMMON:
        return true;
    }
    return false;
}

static bool check_name(const char *name, KvsimError *error)
{
    return settings_name_is_valid(name) ||
           FAIL(error, "each part and policy of a plugin needs a name without ',', ':' or '='");
}

static bool check_part(const Registry *registry, const KvsimPart *part, KvsimError *error)
{
    if (!check_name(part->name, error)) {
        return false;
    }
    if (!has_its_table(part)) {
        return FAIL(error, "the plugin's part \"%s\" lacks the functions that its decision needs",
                    part->name);
    }
    if (part->sees_future && !strstr(part->name, "oracle") && !strstr(part->name, "belady")) {
        return FAIL(error, "the plugin's part \"%s\" sees the future: put \"oracle\" in its name",
                    part->name);
    }
    return registry_part(registry, part->decision, part->name) == NULL ||
           FAIL(error, "there is already a part %s=%s: rename the plugin's",
                decision_name(part->decision), part->name);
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
    size_t parts = COUNT_OF(BUILT_IN_PARTS);
    size_t policies = COUNT_OF(BUILT_IN_POLICIES);
    registry->parts = ARENA_ARRAY(arena, const KvsimPart *, parts);
    registry->policies = ARENA_ARRAY(arena, const KvsimPolicy *, policies);
    memcpy(registry->parts, BUILT_IN_PARTS, sizeof BUILT_IN_PARTS);
    memcpy(registry->policies, BUILT_IN_POLICIES, sizeof BUILT_IN_POLICIES);
    for (int32_t i = 0; i < plugin_count; i++) {
        if (plugins[i]->abi != KVSIM_POLICY_ABI) {
            return FAIL(error,
                        "the plugin has ABI version %d and this kvsim has %d: build it again "
                        "against this kvsim's policy.h",
                        plugins[i]->abi, KVSIM_POLICY_ABI);
        }
        for (const KvsimPart *const *part = plugins[i]->parts; part && *part; part++) {
            if (!check_part(registry, *part, error)) {
                return false;
            }
            registry->parts = arena_resize(arena, registry->parts, ++parts, sizeof *part);
            registry->parts[parts - 2] = *part;
            registry->parts[parts - 1] = NULL;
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
