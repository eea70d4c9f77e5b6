#include "scenarios/parse/scenario.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/settled.h"
#include "scenarios/parse/slots.h"
#include "scenarios/parse/words.h"

/* For values that the program itself supplies: a bad one is a bug. */
static OptionValues trusted_values(Arena *arena, const Option *option, const char *text)
{
    OptionValues values = {0};
    KvsimError error;
    if (text != NULL && !values_from_text(arena, option, text, NULL, &values, &error)) {
        abort();
    }
    return values;
}

Scenario *scenario_create(Arena *arena, const char *selection)
{
    Scenario *scenario = ARENA_NEW(arena, Scenario);
    const OptionRows all = options_select(arena, text_format(arena, "%s *", selection));
    *scenario = (Scenario){.arena = arena,
                           .rows = options_select(arena, selection),
                           .slots = ARENA_ARRAY(arena, Slot, all.count),
                           .option_count = all.count,
                           .slot_count = all.count};
    for (size_t i = 0; i < all.count; i++) {
        const Option *option = all.items[i].option;
        const OptionValues defaults = trusted_values(arena, option, option->default_text);
        scenario->slots[i] = (Slot){.option = option, .values = defaults, .defaults = defaults};
    }
    overrides_add_slots(scenario);
    return scenario;
}

Scenario *scenario_copy(Arena *arena, const Scenario *scenario)
{
    Scenario *copy = ARENA_NEW(arena, Scenario);
    *copy = *scenario;
    copy->arena = arena;
    copy->slots = ARENA_ARRAY(arena, Slot, scenario->slot_count);
    memcpy(copy->slots, scenario->slots, scenario->slot_count * sizeof(Slot));
    return copy;
}

Slot *find_slot(const Scenario *scenario, const char *name)
{
    for (size_t i = 0; i < scenario->slot_count; i++) {
        if (option_is_named(scenario->slots[i].option, name)) {
            return &scenario->slots[i];
        }
    }
    return NULL;
}

Slot *known_slot(const Scenario *scenario, const char *name)
{
    Slot *slot = find_slot(scenario, name);
    assert(slot != NULL && "the name is in no option group");
    return slot;
}

static bool is_taken(const Scenario *scenario, const Slot *slot)
{
    const Slot *end = scenario->slots + scenario->rows.count;
    return slot != NULL &&
           (slot->overrides != NULL ? known_slot(scenario, slot->overrides) : slot) < end;
}

static const Option *nearest_option(const Scenario *scenario, const char *name, size_t slot_count)
{
    Nearest nearest = {.typed = name};
    for (size_t i = 0; i < slot_count; i++) {
        nearest_offer(&nearest, scenario->slots[i].option->name);
    }
    return nearest.name != NULL ? known_slot(scenario, nearest.name)->option : NULL;
}

const Option *scenario_option(const Scenario *scenario, const char *name, KvsimError *error)
{
    const Slot *slot = find_slot(scenario, name);
    if (is_taken(scenario, slot)) {
        return slot->option;
    }
    if (slot == NULL && overrides_refuse_name(scenario, name, error)) {
        return NULL;
    }
    const Option *nearest = nearest_option(scenario, name, scenario->rows.count);
    if (slot != NULL) {
        error_set(error, KVSIM_BAD_INPUT, "--%s has no effect on this command", slot->option->name);
    } else if (nearest != NULL) {
        error_set(error, KVSIM_BAD_INPUT, "unknown option --%.60s; did you mean --%s?", name,
                  nearest->name);
    } else {
        error_set(error, KVSIM_BAD_INPUT, "unknown option --%.60s; --help lists them", name);
    }
    return NULL;
}

const OptionRows *scenario_rows(const Scenario *scenario)
{
    return &scenario->rows;
}

static bool set_from_text(Scenario *scenario, const char *name, const char *text, bool keep_items,
                          KvsimError *error)
{
    if (find_slot(scenario, name) == NULL) {
        return scenario_option(scenario, name, error) != NULL;
    }
    Slot *slot = known_slot(scenario, name);
    if (slot->option->type == OPTION_OVERRIDES) {
        return overrides_set(scenario, slot->option, text, keep_items, error);
    }
    if (slot->overrides != NULL && text != NULL && strcmp(text, "null") == 0) {
        *slot = override_to_default(*slot);
        return true;
    }
    OptionValues values = {0};
    for (size_t i = 0; keep_items && i < slot->values.count; i++) {
        VECTOR_PUSH(scenario->arena, &values, slot->values.items[i]);
    }
    if (text != NULL &&
        !values_from_text(scenario->arena, slot->option, text, NULL, &values, error)) {
        error_prefix(error, "--%s", slot->option->name);
        return false;
    }
    slot->values = text != NULL ? values : slot->defaults;
    slot->origin = text != NULL ? FROM_USER : FROM_TABLE;
    slot->resets = false;
    return true;
}

bool scenario_set(Scenario *scenario, const char *name, const char *text, KvsimError *error)
{
    return set_from_text(scenario, name, text, false, error);
}

bool scenario_add(Scenario *scenario, const char *name, const char *text, KvsimError *error)
{
    return set_from_text(scenario, name, text, true, error);
}

bool scenario_set_number(Scenario *scenario, const char *name, double value, KvsimError *error)
{
    return scenario_set(scenario, name, text_format(scenario->arena, "%.15g", value), error);
}

void scenario_default(Scenario *scenario, const char *name, const char *format, ...)
{
    Slot *slot = known_slot(scenario, name);
    if (slot->origin != FROM_TABLE) {
        return;
    }
    Text text = {.arena = scenario->arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    slot->values = trusted_values(scenario->arena, slot->option, text_string(&text));
    slot->origin = FROM_OTHER_OPTIONS;
}

bool slot_load(Arena *arena, Slot *slot, const cJSON *json, const char *folder, KvsimError *error)
{
    if (cJSON_IsNull(json)) {
        *slot = slot->overrides != NULL ? override_to_default(*slot) : *slot;
        return true;
    }
    OptionValues values = {0};
    if (!values_from_json(arena, slot->option, json, folder, &values, error)) {
        return false;
    }
    *slot = (Slot){slot->option, slot->overrides, values, slot->defaults, FROM_USER, false};
    return true;
}

static bool load_key(Scenario *scenario, const cJSON *item, const char *folder, bool *seen,
                     KvsimError *error)
{
    Arena *arena = scenario->arena;
    Slot *slot = find_slot(scenario, item->string);
    if (slot == NULL) {
        const Option *nearest = nearest_option(scenario, item->string, scenario->option_count);
        return FAIL(error, "unknown key \"%.60s\"%s", item->string,
                    did_you_mean(arena, "", nearest != NULL ? option_key(arena, nearest) : NULL));
    }
    if (seen[slot - scenario->slots]) {
        return FAIL(error, "\"%s\" is given twice", item->string);
    }
    seen[slot - scenario->slots] = true;
    if (!is_taken(scenario, slot)) {
        return true;
    }
    if (slot->option->type == OPTION_OVERRIDES
            ? !overrides_load(scenario, slot->option, item, folder, error)
            : !slot_load(arena, slot, item, folder, error)) {
        error_prefix(error, "%s", item->string);
        return false;
    }
    return true;
}

bool scenario_load_json(Scenario *scenario, const cJSON *object, const char *folder,
                        KvsimError *error)
{
    if (object == NULL || !cJSON_IsObject(object)) {
        return FAIL(error, "a scenario is a JSON object whose keys are options");
    }
    bool *seen = ARENA_ARRAY(scenario->arena, bool, scenario->slot_count);
    for (const cJSON *item = object->child; item != NULL; item = item->next) {
        if (!load_key(scenario, item, folder, seen, error)) {
            return false;
        }
    }
    return true;
}

bool scenario_load(Scenario *scenario, const char *path, KvsimError *error)
{
    cJSON *document = NULL;
    const JsonList unread = {"points", NULL}; /* a sweep's, which are no part of its scenario */
    if (!file_read_json_list(scenario->arena, path, &unread, &document, error)) {
        return false;
    }
    const bool is_result =
        json_at(document, "schema") != NULL && json_at(document, "config") != NULL;
    const char *folder = path_folder(scenario->arena, path);
    if (!scenario_load_json(scenario, is_result ? json_at(document, "config") : document, folder,
                            error) ||
        (is_result && !settled_take(scenario->arena, scenario, document, folder, error))) {
        error_prefix(error, "%s", path);
        return false;
    }
    scenario->result = is_result ? document : NULL;
    scenario->result_folder = folder;
    return true;
}

const cJSON *scenario_source_result(const Scenario *scenario, const char **folder)
{
    *folder = scenario->result_folder;
    return scenario->result;
}

bool scenario_has(const Scenario *scenario, const char *name)
{
    const Slot *slot = known_slot(scenario, name);
    return slot->option->type == OPTION_OVERRIDES ? overrides_any(scenario, slot->option)
                                                  : slot->values.count > 0;
}

bool scenario_set_by_user(const Scenario *scenario, const char *name)
{
    return known_slot(scenario, name)->origin == FROM_USER;
}

bool scenario_given(const Scenario *scenario, const char *name)
{
    const Slot *slot = known_slot(scenario, name);
    if (slot->option->type == OPTION_OVERRIDES) {
        return overrides_any(scenario, slot->option);
    }
    return slot->origin == FROM_USER && !values_equal(slot->option, &slot->values, &slot->defaults);
}

const OptionValue *scenario_items(const Scenario *scenario, const char *name, size_t *count)
{
    const Slot *slot = known_slot(scenario, name);
    *count = slot->values.count;
    return slot->values.items;
}

static OptionValue first_item(const Scenario *scenario, const char *name)
{
    const Slot *slot = known_slot(scenario, name);
    return slot->values.count > 0 ? slot->values.items[0] : (OptionValue){0};
}

bool scenario_bool(const Scenario *scenario, const char *name)
{
    return first_item(scenario, name).number != 0;
}

int64_t scenario_integer(const Scenario *scenario, const char *name)
{
    return (int64_t)first_item(scenario, name).number;
}

double scenario_number(const Scenario *scenario, const char *name)
{
    return first_item(scenario, name).number;
}

double scenario_number_or(const Scenario *scenario, const char *name, double otherwise)
{
    return scenario_has(scenario, name) ? scenario_number(scenario, name) : otherwise;
}

int64_t scenario_time_ns(const Scenario *scenario, const char *name)
{
    return s_to_ns(first_item(scenario, name).number);
}

const char *scenario_text(const Scenario *scenario, const char *name)
{
    return first_item(scenario, name).text;
}

const cJSON *scenario_json(const Scenario *scenario, const char *name)
{
    return first_item(scenario, name).json;
}

bool scenario_is(const Scenario *scenario, const char *name, const char *word)
{
    const char *text = scenario_text(scenario, name);
    return text != NULL && strcmp(text, word) == 0;
}

static void echo_slot(Arena *arena, const Scenario *scenario, const Slot *slot, cJSON *object,
                      const char *key)
{
    if (slot->option->type == OPTION_OVERRIDES) {
        overrides_echo(arena, scenario, slot->option, object, key);
    } else {
        values_to_json(arena, slot->option, &slot->values, object, key);
    }
}

void scenario_echo(Arena *arena, const Scenario *scenario, cJSON *object)
{
    for (size_t i = 0; i < scenario->rows.count; i++) {
        const Slot *slot = &scenario->slots[i];
        if ((slot->option->flags & OPTION_NO_ECHO) == 0) {
            echo_slot(arena, scenario, slot, object, option_key(arena, slot->option));
        }
    }
}

void scenario_echo_one(Arena *arena, const Scenario *scenario, const char *name, cJSON *object,
                       const char *key)
{
    echo_slot(arena, scenario, known_slot(scenario, name), object, key);
}
