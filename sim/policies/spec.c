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

static void offer_parts(const Registry *registry, KvsimDecision decision, Nearest *nearest)
{
    for (const KvsimPart **part = registry->parts; *part != NULL; part++) {
        if ((*part)->decision == decision) {
            nearest_offer(nearest, (*part)->name);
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
        offer_parts(registry, decision, &nearest);
    }
    fail_unknown("policy", &nearest, error);
}

static bool name_parts(const Registry *registry, const char *name, bool priority_scheduling,
                       const char **names, KvsimError *error)
{
    static const KvsimPolicy plain = {0};
    const KvsimPart *lone = registry_part_as_policy(registry, name);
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

static int32_t index_of(const PolicySpec *spec, const KvsimPart *part)
{
    for (int32_t i = 0; i < spec->part_count; i++) {
        if (spec->parts[i].part == part) {
            return i;
        }
    }
    return -1;
}

static bool add_part(Arena *arena, PolicySpec *spec, const KvsimPart *part, int depth,
                     KvsimError *error)
{
    if (index_of(spec, part) >= 0) {
        return true;
    }
    for (const KvsimPart *const *used = part->uses; used && *used && depth < MOST_PARTS; used++) {
        if (!add_part(arena, spec, *used, depth + 1, error)) {
            return false;
        }
    }
    if (depth == MOST_PARTS || spec->part_count == MOST_PARTS) {
        return FAIL(error, "a policy has at most %d parts, and none may use itself", MOST_PARTS);
    }
    spec->parts[spec->part_count++] =
        (ChosenPart){part, parameter_defaults(arena, part->parameters)};
    spec->sees_future |= part->sees_future;
    return true;
}

static const KvsimPart *owner_of(const Registry *registry, const char *key)
{
    for (const KvsimPart **part = registry->parts; *part != NULL; part++) {
        for (const KvsimParameter *at = (*part)->parameters; at != NULL && at->name != NULL; at++) {
            if (strcmp(at->name, key) == 0) {
                return *part;
            }
        }
    }
    return NULL;
}

static bool fail_parameter(const Registry *registry, Nearest *nearest, KvsimError *error)
{
    const KvsimPart *owner = owner_of(registry, nearest->typed);
    if (owner != NULL) {
        return FAIL(error, "%s would have no effect, as this policy does not use the part \"%s\"",
                    nearest->typed, owner->name);
    }
    for (int decision = 0; decision < DECISION_COUNT; decision++) {
        nearest_offer(nearest, decision_name(decision));
    }
    return fail_unknown("parameter", nearest, error);
}

/* Sets the parameter in every part that has one of this name. */
static bool set_parameter(Arena *arena, const Registry *registry, PolicySpec *spec, const char *key,
                          const char *text, KvsimError *error)
{
    Nearest nearest = {.typed = key};
    bool found = false;
    for (const ChosenPart *chosen = spec->parts; chosen < spec->parts + spec->part_count;
         chosen++) {
        const KvsimParameter *parameters = chosen->part->parameters;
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
        const KvsimPart *part = registry_part(registry, decision, names[decision]);
        if (part == NULL) {
            Nearest nearest = {.typed = names[decision]};
            offer_parts(registry, decision, &nearest);
            return fail_unknown(decision_name(decision), &nearest, error);
        }
        if (!add_part(arena, spec, part, 0, error)) {
            return false;
        }
        spec->decider[decision] = index_of(spec, part);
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
    if (!name_parts(registry, settings_name(arena, text), priority_scheduling, names, error)) {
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
    const KvsimPart *lone = registry_part_as_policy(registry, settings_name(arena, text));
    if (lone != NULL && lone->decision != KVSIM_EVICTION) {
        return FAIL(error, "%s is an %s rule, and only eviction acts here", lone->name,
                    decision_name(lone->decision));
    }
    return policy_spec_parse(arena, registry, text, false, spec, error);
}

/* The eviction part is added first, so the parts up to it are those that it uses. */
PolicySpec policy_spec_eviction_only(const PolicySpec *spec)
{
    PolicySpec only = *spec;
    only.part_count = spec->decider[KVSIM_EVICTION] + 1;
    only.sees_future = false;
    for (int32_t i = 0; i < only.part_count; i++) {
        only.sees_future |= only.parts[i].part->sees_future;
    }
    for (int decision = KVSIM_EVICTION + 1; decision < DECISION_COUNT; decision++) {
        only.decider[decision] = -1;
    }
    return only;
}

size_t policy_spec_job_bytes(const PolicySpec *spec)
{
    size_t bytes = 0;
    for (int32_t i = 0; i < spec->part_count; i++) {
        bytes += part_job_bytes(spec->parts[i].part);
    }
    return bytes;
}
