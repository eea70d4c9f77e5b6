/* How a scenario holds its values. For scenario.c and overrides.c. */
#ifndef SCENARIOS_PARSE_SLOTS_H
#define SCENARIOS_PARSE_SLOTS_H

#include "scenarios/parse/value.h"

typedef enum {
    FROM_TABLE,
    FROM_OTHER_OPTIONS,
    FROM_USER
} ValueOrigin;

/* Values are never changed in place, so copies of a scenario can share them. */
typedef struct {
    const Option *option;
    const char *overrides; /* of a slot such as prefill.gpu, "prefill"; otherwise NULL */
    OptionValues values, defaults;
    ValueOrigin origin;
    bool resets; /* an override of null, which gives its side the option's default */
} Slot;

struct Scenario {
    Arena *arena;
    OptionRows rows; /* those that the command takes; their slots come first */
    Slot *slots;     /* one for each name in the whole table, and then the overrides */
    size_t option_count, slot_count;
    const cJSON *result; /* that it was loaded from, or NULL */
    const char *result_folder;
};

Slot *find_slot(const Scenario *scenario, const char *name);
NEVER_NULL Slot *known_slot(const Scenario *scenario, const char *name);
bool slot_load(Arena *arena, Slot *slot, const cJSON *json, const char *folder, KvsimError *error);

static inline Slot override_to_default(Slot slot)
{
    return (Slot){slot.option, slot.overrides, .origin = FROM_USER, .resets = true};
}

/* ---- overrides.c. `parent` is an option of type OPTION_OVERRIDES. ---- */

void overrides_add_slots(Scenario *scenario);
/* Fills the error if the unknown name has a parent's before its dot. */
bool overrides_refuse_name(const Scenario *scenario, const char *name, KvsimError *error);
/* KEY=VALUE or a JSON object sets those keys and keeps the others; NULL or "none" unsets all. */
bool overrides_set(Scenario *scenario, const Option *parent, const char *text, bool keep_items,
                   KvsimError *error);
bool overrides_load(Scenario *scenario, const Option *parent, const cJSON *object,
                    const char *folder, KvsimError *error);
bool overrides_any(const Scenario *scenario, const Option *parent);
void overrides_echo(Arena *arena, const Scenario *scenario, const Option *parent, cJSON *object,
                    const char *key);

#endif
