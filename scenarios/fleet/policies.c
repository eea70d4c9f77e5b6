#include "scenarios/fleet/policies.h"

#include <string.h>

static bool is_listed(const PolicyNames *names, const char *policy)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], policy) == 0) {
            return true;
        }
    }
    return false;
}

bool policies_read(Arena *arena, const Scenario *scenario, const Plugins *plugins,
                   PolicyNames *names, const PolicySpec **specs, KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "policy", &count);
    if (count == 0) {
        return FAIL(error, "--policy names no policy");
    }
    const bool by_priority = scenario_is(scenario, "scheduling-policy", "priority");
    PolicySpec *parsed = ARENA_ARRAY(arena, PolicySpec, count);
    for (size_t i = 0; i < count; i++) {
        if (!policy_spec_parse(arena, &plugins->registry, items[i].text, by_priority, &parsed[i],
                               error)) {
            return false;
        }
        if (is_listed(names, items[i].text)) {
            return FAIL(error, "--policy names %.60s twice", items[i].text);
        }
        VECTOR_PUSH(arena, names, items[i].text);
    }
    *specs = parsed;
    return true;
}

void policy_note_sees_future(Notes *notes, const char *policy)
{
    notes_add(notes, "%s sees the future: it is a bound, which no server could run.", policy);
}
