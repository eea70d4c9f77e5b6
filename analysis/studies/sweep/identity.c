#include "analysis/studies/sweep/identity.h"

#include <string.h>

#include "analysis/common/provenance.h"
#include "scenarios/parse/files.h"
#include "sim/base/hash.h"
#include "sim/base/text.h"

static uint64_t chain_text(uint64_t chain, const char *text)
{
    return hash_chain(chain, hash_text(text, strlen(text)));
}

/* Traces are left to their own checksums, as they are not to be read again. */
static uint64_t chain_option(Arena *arena, uint64_t chain, const Scenario *scenario,
                             const Option *option)
{
    const char *key = option_key(arena, option);
    if (!option_may_name_file(option)) {
        cJSON *echo = json_object(arena);
        scenario_echo_one(arena, scenario, option->name, echo, key);
        return chain_text(chain, json_print(arena, echo, false));
    }
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, option->name, &count);
    chain = hash_chain(chain_text(chain, key), count);
    for (size_t i = 0; i < count && !provenance_names_traffic(key); i++) {
        chain = items[i].text[0] == '/'
                    ? hash_chain(chain, provenance_file_checksum(arena, items[i].text))
                    : chain_text(chain, items[i].text);
    }
    return chain;
}

static uint64_t chain_axis(Arena *arena, uint64_t chain, const Grid *grid, const Axis *axis)
{
    Scenario *scenario = scenario_copy(arena, grid->scenario);
    for (size_t i = 0; i < axis->values.count; i++) {
        if (axis_apply(arena, axis, axis->values.items[i], scenario, &(KvsimError){0})) {
            chain = chain_option(arena, chain, scenario, axis->option);
        }
    }
    return chain;
}

const char *sweep_identity(Arena *arena, const Grid *grid)
{
    Arena *scratch = arena_child(arena);
    uint64_t chain = chain_text(0, KVSIM_VERSION);
    const OptionRows *rows = scenario_rows(grid->scenario);
    for (size_t i = 0; i < rows->count; i++) {
        const Option *option = rows->items[i].option;
        if ((option->flags & OPTION_NO_ECHO) == 0 && !option_is_named(option, "vary")) {
            chain = chain_option(scratch, chain, grid->scenario, option);
        }
    }
    for (size_t i = 0; i < grid->axes.count; i++) {
        chain = chain_axis(scratch, chain, grid, &grid->axes.items[i]);
    }
    for (size_t i = 0; i < grid->inputs.count; i++) {
        const Traffic *traffic = grid->inputs.items[i].traffic;
        chain = hash_chain(chain, traffic != NULL ? traffic_facts(traffic)->checksum : 0);
    }
    arena_destroy(scratch);
    return checksum_text(arena, chain);
}

const char *sweep_identity_in_this_build(Arena *arena, const char *identity)
{
    const uint64_t program = provenance_file_checksum(arena, "/proc/self/exe");
    return text_format(arena, "%s-%s", identity, checksum_text(arena, program));
}
