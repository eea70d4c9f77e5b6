#include "sim/policies/spec.h"

#include <string.h>

#include "sim/base/settings.h"
#include "sim/base/text.h"

static bool fail_unknown(const char *kind, const Nearest *nearest, KvsimError *error)
{
    if (nearest->name != NULL) {
        return FAIL(error, "unknown %s \"%.80s\"; did you mean \"%s\"?", kind, nearest->typed,
                    nearest->name);
    }
    return FAIL(error, "unknown %s \"%.80s\"; `kvsim list policies` shows them all", kind,
                nearest->typed);
}

static void offer_components(const Registry *registry, KvsimDecision decision, Nearest *nearest)
{
    for (const KvsimPart **component = registry->components; *component != NULL; component++) {
        if ((*component)->decision == decision) {
            nearest_offer(nearest, (*component)->name);
        }
    }
}

static void explain_unknown_policy(const Registry *registry, const char *name, KvsimError *error)
{
    Nearest nearest = {.typed = name};
    for (const KvsimPolicy **known = registry->policies; *known != NULL; known++) {
        nearest_offer(&nearest, (*known)->name);
    }
    for (KvsimDecision decision = 0; decision <= KVSIM_ORDER; decision++) {
        offer_components(registry, decision, &nearest);
    }
    fail_unknown("policy", &nearest, error);
}

static bool name_components(const Registry *registry, const char *name, bool priority_scheduling,
                            const char **names, KvsimError *error)
{
    static const KvsimPolicy plain = {0};
    const KvsimPart *lone = registry_component_as_policy(registry, name);
    const KvsimPolicy *policy = lone != NULL ? &plain : registry_policy(registry, name);
    if (policy == NULL) {
        explain_unknown_policy(registry, name, error);
        return false;
    }
    const char *const given[DECISION_COUNT] = {policy->eviction, policy->allocation, policy->order,
                                               policy->victim, policy->prefetch};
    const char *const usual[DECISION_COUNT] = {"lru", "on-demand",
                                               priority_scheduling ? "priority" : "fcfs",
                                               priority_scheduling ? "priority" : "newest", "off"};
    for (int decision = 0; decision < DECISION_COUNT; decision++) {
        names[decision] = given[decision] != NULL ? given[decision] : usual[decision];
    }
    if (lone != NULL) {
        names[lone->decision] = name;
    }
    return true;
}

static int32_t index_of(const PolicySpec *spec, const KvsimPart *component)
{
    for (int32_t i = 0; i < spec->component_count; i++) {
        if (spec->components[i].component == component) {
            return i;
        }
    }
    return -1;
}

static bool add_component(Arena *arena, PolicySpec *spec, const KvsimPart *component, int depth,
                          KvsimError *error)
{
    if (index_of(spec, component) >= 0) {
        return true;
    }
    for (const KvsimPart *const *used = component->uses; used && *used && depth < MAX_COMPONENTS;
         used++) {
        if (!add_component(arena, spec, *used, depth + 1, error)) {
            return false;
        }
    }
    if (depth == MAX_COMPONENTS || spec->component_count == MAX_COMPONENTS) {
        return FAIL(error, "a policy has at most %d components, and none may use itself",
                    MAX_COMPONENTS);
    }
    spec->components[spec->component_count++] =
        (ChosenComponent){component, parameter_defaults(arena, component->parameters)};
    spec->sees_future |= component->sees_future;
    return true;
}

static const KvsimPart *owner_of(const Registry *registry, const char *key)
{
    for (const KvsimPart **component = registry->components; *component != NULL; component++) {
        for (const KvsimParameter *at = (*component)->parameters; at != NULL && at->name != NULL;
             at++) {
            if (strcmp(at->name, key) == 0) {
                return *component;
            }
        }
    }
    return NULL;
}

static bool fail_parameter(const Registry *registry, Nearest *nearest, KvsimError *error)
{
    const KvsimPart *owner = owner_of(registry, nearest->typed);
    if (owner != NULL) {
        return FAIL(error,
                    "%s would have no effect, as this policy does not use the component \"%s\"",
                    nearest->typed, owner->name);
    }
    for (int decision = 0; decision < DECISION_COUNT; decision++) {
        nearest_offer(nearest, decision_name(decision));
    }
    return fail_unknown("parameter", nearest, error);
}

/* Sets the parameter in every component that has one of this name. */
static bool set_parameter(Arena *arena, const Registry *registry, PolicySpec *spec, const char *key,
                          const char *text, KvsimError *error)
{
    Nearest nearest = {.typed = key};
    bool found = false;
    for (const ChosenComponent *chosen = spec->components;
         chosen < spec->components + spec->component_count; chosen++) {
        const KvsimParameter *parameters = chosen->component->parameters;
        for (size_t i = 0; parameters != NULL && parameters[i].name != NULL; i++) {
            nearest_offer(&nearest, parameters[i].name);
            if (strcmp(parameters[i].name, key) != 0) {
                continue;
            }
            found = true;
            if (!parameter_read(arena, &parameters[i], text, &chosen->values[i], error)) {
                return false;
            }
        }
    }
    return found || fail_parameter(registry, &nearest, error);
}

static int decision_named(const char *key)
{
    int decision = 0;
    while (decision < DECISION_COUNT && strcmp(decision_name(decision), key) != 0) {
        decision++;
    }
    return decision;
}

static bool add_deciders(Arena *arena, const Registry *registry, const char *const *names,
                         PolicySpec *spec, KvsimError *error)
{
    for (int decision = 0; decision < DECISION_COUNT; decision++) {
        const KvsimPart *component = registry_component(registry, decision, names[decision]);
        if (component == NULL) {
            Nearest nearest = {.typed = names[decision]};
            offer_components(registry, decision, &nearest);
            return fail_unknown(decision_name(decision), &nearest, error);
        }
        if (!add_component(arena, spec, component, 0, error)) {
            return false;
        }
        spec->decider[decision] = index_of(spec, component);
    }
    return true;
}

static bool apply_settings(Arena *arena, const Registry *registry, const char *text,
                           const char **names, PolicySpec *spec, KvsimError *error)
{
    KeyValues settings;
    if (!settings_split(arena, text, &settings, error)) {
        return false;
    }
    const KeyValue *end = settings.items + settings.count;
    for (const KeyValue *setting = settings.items; setting < end; setting++) {
        if (decision_named(setting->key) < DECISION_COUNT) {
            names[decision_named(setting->key)] = setting->value;
        }
    }
    bool ok = add_deciders(arena, registry, names, spec, error);
    for (const KeyValue *setting = settings.items; ok && setting < end; setting++) {
        ok = decision_named(setting->key) < DECISION_COUNT ||
             set_parameter(arena, registry, spec, setting->key, setting->value, error);
    }
    return ok;
}

bool policy_spec_parse(Arena *arena, const Registry *registry, const char *text,
                       bool priority_scheduling, PolicySpec *spec, KvsimError *error)
{
    *spec = (PolicySpec){0};
    const char *names[DECISION_COUNT];
    if (!name_components(registry, settings_name(arena, text), priority_scheduling, names, error)) {
        return false;
    }
    if (!apply_settings(arena, registry, text, names, spec, error)) {
        error_prefix(error, "policy %.200s", text);
        return false;
    }
    return true;
}

bool policy_spec_parse_eviction(Arena *arena, const Registry *registry, const char *text,
                                PolicySpec *spec, KvsimError *error)
{
    const KvsimPart *lone = registry_component_as_policy(registry, settings_name(arena, text));
    if (lone != NULL && lone->decision != KVSIM_EVICTION) {
        return FAIL(error, "%s is an %s rule, and only eviction acts here", lone->name,
                    decision_name(lone->decision));
    }
    return policy_spec_parse(arena, registry, text, false, spec, error);
}

/* The eviction component is added first, so the components up to it are those that it uses. */
PolicySpec policy_spec_eviction_only(const PolicySpec *spec)
{
    PolicySpec only = *spec;
    only.component_count = spec->decider[KVSIM_EVICTION] + 1;
    only.sees_future = false;
    for (int32_t i = 0; i < only.component_count; i++) {
        only.sees_future |= only.components[i].component->sees_future;
    }
    for (int decision = KVSIM_EVICTION + 1; decision < DECISION_COUNT; decision++) {
        only.decider[decision] = -1;
    }
    return only;
}

size_t policy_spec_job_bytes(const PolicySpec *spec)
{
    size_t bytes = 0;
    for (int32_t i = 0; i < spec->component_count; i++) {
        bytes += component_job_bytes(spec->components[i].component);
    }
    return bytes;
}
