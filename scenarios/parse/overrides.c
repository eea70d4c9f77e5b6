/* Second values of options, for one side of a deployment: --prefill gpu=h200 sets prefill.gpu. */
#include <string.h>

#include "scenarios/parse/slots.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

/* Every command pays for these, so it does not go through printf. */
static const char *dotted(Arena *arena, const char *parent, const char *name)
{
    char *joined = ARENA_ARRAY(arena, char, strlen(parent) + strlen(name) + 2);
    stpcpy(stpcpy(stpcpy(joined, parent), "."), name);
    return joined;
}

static void add_slots_of(Scenario *scenario, const Option *parent)
{
    Arena *arena = scenario->arena;
    const OptionRows rows = options_select(arena, parent->choices);
    Option *options = ARENA_ARRAY(arena, Option, rows.count);
    scenario->slots =
        arena_resize(arena, scenario->slots, scenario->slot_count + rows.count, sizeof(Slot));
    for (size_t i = 0; i < rows.count; i++) {
        Option *option = &options[i];
        *option = *rows.items[i].option;
        option->name = dotted(arena, parent->name, option->name);
        option->alias = option->alias != NULL ? dotted(arena, parent->name, option->alias) : NULL;
        option->default_text = option->replaces = NULL;
        scenario->slots[scenario->slot_count++] =
            (Slot){.option = option, .overrides = parent->name};
    }
}

void overrides_add_slots(Scenario *scenario)
{
    for (size_t i = 0; i < scenario->option_count; i++) {
        if (scenario->slots[i].option->type == OPTION_OVERRIDES) {
            add_slots_of(scenario, scenario->slots[i].option);
        }
    }
}

static bool is_set_under(const Slot *slot, const char *parent)
{
    return slot->origin != FROM_TABLE && strcmp(slot->overrides, parent) == 0;
}

static const char *overridden_name(const Slot *slot)
{
    return slot->option->name + strlen(slot->overrides) + 1;
}

bool overrides_refuse_name(const Scenario *scenario, const char *name, KvsimError *error)
{
    const size_t length = strcspn(name, ".");
    const char *parent = NULL;
    Nearest nearest = {.typed = name + length + (name[length] == '.')};
    for (size_t i = scenario->option_count; i < scenario->slot_count && name[length] == '.'; i++) {
        const Slot *slot = &scenario->slots[i];
        if (strncmp(slot->option->name, name, length + 1) == 0) {
            parent = slot->overrides;
            nearest_offer(&nearest, overridden_name(slot));
        }
    }
    if (parent != NULL && option_find(nearest.typed) != NULL) {
        error_set(error, KVSIM_BAD_INPUT,
                  "--%s is the same for the whole fleet, so --%s cannot set it",
                  option_find(nearest.typed)->name, parent);
    } else if (parent != NULL) {
        error_set(error, KVSIM_BAD_INPUT, "--%s takes no option \"%.60s\"%s%s%s", parent,
                  nearest.typed, nearest.name != NULL ? "; did you mean " : "",
                  nearest.name != NULL ? nearest.name : "", nearest.name != NULL ? "?" : "");
    }
    return parent != NULL;
}

bool overrides_load(Scenario *scenario, const Option *parent, const cJSON *object,
                    const char *folder, KvsimError *error)
{
    if (!cJSON_IsObject(object)) {
        return cJSON_IsNull(object) || FAIL(error, "expected an object whose keys are options");
    }
    bool *seen = ARENA_ARRAY(scenario->arena, bool, scenario->slot_count);
    for (const cJSON *item = object->child; item != NULL; item = item->next) {
        const char *name = dotted(scenario->arena, parent->name, item->string);
        if (scenario_option(scenario, name, error) == NULL) {
            return false;
        }
        Slot *slot = known_slot(scenario, name);
        if (seen[slot - scenario->slots]) {
            return FAIL(error, "\"%s\" is given twice", item->string);
        }
        seen[slot - scenario->slots] = true;
        if (!slot_load(scenario->arena, slot, item, folder, error)) {
            error_prefix(error, "%s", item->string);
            return false;
        }
    }
    return true;
}

/* A switch needs no value, and has its no- form. */
static bool set_one(Scenario *scenario, const Option *parent, const char *text, bool keep_items,
                    KvsimError *error)
{
    Arena *arena = scenario->arena;
    text += strspn(text, "-");
    const char *equals = strchr(text, '=');
    const bool negated = equals == NULL && text_starts_with(text, "no-");
    const char *key = trimmed_copy(arena, text + (negated ? 3 : 0), text + strcspn(text, "="));
    const char *name = dotted(arena, parent->name, key);
    if (find_slot(scenario, name) == NULL) {
        return !overrides_refuse_name(scenario, name, error);
    }
    const Slot *slot = known_slot(scenario, name);
    if (equals == NULL && slot->option->type != OPTION_BOOL) {
        return FAIL(error, "--%s %.60s needs a value: write KEY=VALUE", parent->name, text);
    }
    const bool adds = keep_items && (slot->option->flags & OPTION_REPEATABLE) != 0 &&
                      slot->values.count > 0 && slot->values.items[0].folder == NULL;
    const char *value = equals != NULL ? equals + 1 : negated ? "false" : "true";
    return (adds ? scenario_add : scenario_set)(scenario, name, value, error);
}

bool overrides_set(Scenario *scenario, const Option *parent, const char *text, bool keep_items,
                   KvsimError *error)
{
    if (text == NULL || strcmp(text, "none") == 0) {
        for (size_t i = scenario->option_count; i < scenario->slot_count; i++) {
            Slot *slot = &scenario->slots[i];
            if (is_set_under(slot, parent->name)) {
                *slot = (Slot){.option = slot->option, .overrides = slot->overrides};
            }
        }
        return true;
    }
    if (text[0] != '{') {
        return set_one(scenario, parent, text, keep_items, error);
    }
    cJSON *object = NULL;
    return json_parse(scenario->arena, text_format(scenario->arena, "--%s", parent->name), text,
                      strlen(text), &object, error) &&
           overrides_load(scenario, parent, object, NULL, error);
}

bool overrides_any(const Scenario *scenario, const Option *parent)
{
    bool any = false;
    for (size_t i = scenario->option_count; i < scenario->slot_count; i++) {
        any |= is_set_under(&scenario->slots[i], parent->name);
    }
    return any;
}

void overrides_echo(Arena *arena, const Scenario *scenario, const Option *parent, cJSON *object,
                    const char *key)
{
    if (!overrides_any(scenario, parent)) {
        json_add_string(arena, object, key, NULL);
        return;
    }
    cJSON *overrides = json_add_object(arena, object, key);
    for (size_t i = scenario->option_count; i < scenario->slot_count; i++) {
        const Slot *slot = &scenario->slots[i];
        if (is_set_under(slot, parent->name) && (slot->option->flags & OPTION_NO_ECHO) == 0) {
            const char *own_key = option_key(arena, slot->option) + strlen(parent->name) + 1;
            if (slot->resets) {
                json_add_string(arena, overrides, own_key, NULL);
            } else {
                values_to_json(arena, slot->option, &slot->values, overrides, own_key);
            }
        }
    }
}

static void reset(Slot *slot)
{
    *slot = (Slot){.option = slot->option, .values = slot->defaults, .defaults = slot->defaults};
}

/* An override replaces what it stands in for, as a flag does: prefill.kv-blocks, the decoders'
 * --kv-cache-memory-bytes. */
static void reset_replaced(Scenario *scenario, const Option *option)
{
    size_t count = 0;
    char **names = option->replaces != NULL
                       ? text_split(scenario->arena, option->replaces, ' ', &count)
                       : NULL;
    for (size_t i = 0; i < count; i++) {
        reset(known_slot(scenario, names[i]));
    }
}

Scenario *scenario_overridden(Arena *arena, const Scenario *scenario, const char *name)
{
    Scenario *copy = scenario_copy(arena, scenario);
    for (size_t i = copy->option_count; i < copy->slot_count; i++) {
        const Slot *override = &copy->slots[i];
        if (is_set_under(override, name) && override->values.count > 0) {
            reset_replaced(copy, known_slot(copy, overridden_name(override))->option);
        }
    }
    for (size_t i = copy->option_count; i < copy->slot_count; i++) {
        const Slot *override = &copy->slots[i];
        if (!is_set_under(override, name)) {
            continue;
        }
        Slot *slot = known_slot(copy, overridden_name(override));
        slot->values = override->values;
        slot->origin = override->origin;
        if (override->resets) {
            reset(slot);
        }
    }
    return copy;
}

void scenario_keep_overrides(Scenario *scenario, const char *name, const Scenario *overridden)
{
    for (size_t i = scenario->option_count; i < scenario->slot_count; i++) {
        Slot *override = &scenario->slots[i];
        if (override->origin != FROM_TABLE || strcmp(override->overrides, name) != 0) {
            continue;
        }
        const Slot *own = known_slot(overridden, overridden_name(override));
        const Slot *shared = known_slot(scenario, overridden_name(override));
        if (!values_equal(own->option, &own->values, &shared->values)) {
            override->values = own->values;
            override->origin = FROM_OTHER_OPTIONS;
            override->resets = own->values.count == 0 && !option_takes_many(own->option);
        }
    }
}
