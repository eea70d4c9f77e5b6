#include "scenarios/fleet/offload.h"

#include <stdlib.h>
#include <string.h>

#include "sim/base/text.h"

static int32_t copies_on_gpus(const Hardware *hardware)
{
    return hardware->deployment.llm != NULL ? (int32_t)deployment_kv_copies(&hardware->deployment)
                                            : 1;
}

int32_t offload_copies_merged(const Scenario *scenario, const Hardware *hardware)
{
    return scenario_is(scenario, "tier-copies", "one") ? copies_on_gpus(hardware) : 1;
}

/* NULL unless the size is a multiple of the pool. */
static const char *tier_in_bytes(Arena *arena, const char *tier, const KvsimEngine *engine)
{
    const char *colon = strchr(tier, ':');
    if (colon == NULL) {
        return NULL;
    }
    char *end = NULL;
    const double pools = strtod(colon + 1, &end);
    if (!(pools > 0) || end[0] != 'x' || (end[1] != ':' && end[1] != '\0')) {
        return NULL;
    }
    return text_format(arena, "%.*s:%.0fB%s", (int)(colon - tier), tier,
                       pools * (double)engine->kv_blocks * (double)engine->block_bytes, end + 1);
}

static bool settle_sizes(Arena *arena, Scenario *scenario, const KvsimEngine *engine,
                         KvsimError *error)
{
    size_t count = 0;
    const OptionValue *tiers = scenario_items(scenario, "tier", &count);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        any |= tier_in_bytes(arena, tiers[i].text, engine) != NULL;
    }
    for (size_t i = 0; any && i < count; i++) {
        const char *in_bytes = tier_in_bytes(arena, tiers[i].text, engine);
        if (!(i == 0 ? scenario_set : scenario_add)(
                scenario, "tier", in_bytes != NULL ? in_bytes : tiers[i].text, error)) {
            return false;
        }
    }
    return true;
}

bool offload_configure(Arena *arena, Scenario *scenario, Hardware *hardware, KvsimEngine *engine,
                       Notes *notes, KvsimError *error)
{
    const int32_t copies = copies_on_gpus(hardware);
    const int32_t merged = offload_copies_merged(scenario, hardware);
    /* The one copy goes over one GPU's host link, and from there to the others. */
    engine->block_bytes /= merged;
    hardware->host_bytes_per_s /= merged;
    if (copies == 1 && scenario_given(scenario, "tier-copies")) {
        notes_warn(notes, "--tier-copies has no effect: no two GPUs hold the same KV.");
    } else if (copies > 1 && scenario_has(scenario, "tier")) {
        notes_add(notes, "%d GPUs hold the same KV. %s", copies,
                  merged > 1 ? "The tiers store one copy, as LMCache can."
                             : "The tiers store each GPU's copy, as vLLM's offloading does; "
                               "--tier-copies one stores one, as LMCache can.");
    }
    return settle_sizes(arena, scenario, engine, error);
}
