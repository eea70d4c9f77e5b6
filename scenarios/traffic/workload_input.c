#include "scenarios/traffic/workload_input.h"

#include <string.h>

#include "scenarios/parse/quantity.h"
#include "sim/base/text.h"
#include "traces/generator/workload.h"

enum {
    DEEPEST_TIME = 6 /* tenants, a tenant, arrivals, bursts, a burst, at_s */
};

static cJSON *member_of(cJSON *object, const char *name)
{
    cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNull(member) ? NULL : member;
}

static void drop(cJSON *object, const char *name)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
}

/* Sets the key to the option's value, if it has one. */
static void set_from_option(Arena *arena, const Scenario *scenario, const char *option,
                            cJSON *object, const char *key)
{
    if (scenario_has(scenario, option)) {
        drop(object, key);
        json_add_number(arena, object, key, scenario_number(scenario, option));
    }
}

static bool parse_preset(Arena *arena, const char *name, cJSON **document, KvsimError *error)
{
    Nearest nearest = {.typed = name};
    Text names = {.arena = arena};
    const Preset *preset = NULL;
    for (size_t i = 0; (preset = preset_at(i)) != NULL; i++) {
        const char *known = text_copy(arena, preset->file_name, strcspn(preset->file_name, "."));
        if (strcmp(known, name) == 0) {
            return json_parse(arena, known, preset->text, strlen(preset->text), document, error);
        }
        nearest_offer(&nearest, known);
        text_add(&names, "%s%s", i > 0 ? ", " : "", known);
    }
    if (nearest.name != NULL) {
        return FAIL(error, "--preset: \"%.60s\" is unknown; did you mean %s?", name, nearest.name);
    }
    return FAIL(error, "--preset: \"%.60s\" is unknown; there are %s", name, text_string(&names));
}

/* Turns "90s" into 90 under any key that ends in _s. What is no time stays, and is refused later
 * with its path. */
static void read_time_units(cJSON *parent, bool timed, int depth)
{
    for (cJSON *item = parent->child; item != NULL && depth <= DEEPEST_TIME; item = item->next) {
        const size_t length = item->string != NULL ? strlen(item->string) : 0;
        const bool is_time = timed || (length > 2 && strcmp(item->string + length - 2, "_s") == 0);
        double time_s = 0;
        if (is_time && cJSON_IsString(item) &&
            quantity_parse(OPTION_TIME, item->valuestring, &time_s, &(KvsimError){0})) {
            item->type = cJSON_Number; /* cJSON_Delete() frees the text whatever the type */
            cJSON_SetNumberHelper(item, time_s);
        }
        read_time_units(item, is_time, depth + 1);
    }
}

bool arrivals_are_named(const Scenario *scenario)
{
    return scenario_has(scenario, "rate") || scenario_has(scenario, "arrivals") ||
           scenario_has(scenario, "arrival-cv");
}

bool arrivals_apply_options(Arena *arena, const Scenario *scenario, cJSON *arrivals,
                            KvsimError *error)
{
    const char *process = scenario_text(scenario, "arrivals");
    if (scenario_has(scenario, "arrival-cv")) {
        if (process != NULL && strcmp(process, "gamma") != 0) {
            return FAIL(error, "--arrival-cv is for gamma arrivals, not %s ones", process);
        }
        process = "gamma";
    }
    if (process == NULL && member_of(arrivals, "clients") != NULL) {
        process = "poisson";
    }
    if (process != NULL && strcmp(process, json_string_at(arrivals, "process", "")) != 0) {
        static const char *const of_one_process[] = {"process", "cv",      "on_s",
                                                     "off_s",   "clients", "think_s"};
        for (size_t i = 0; i < COUNT_OF(of_one_process); i++) {
            drop(arrivals, of_one_process[i]);
        }
        json_add_string(arena, arrivals, "process", process);
    }
    set_from_option(arena, scenario, "arrival-cv", arrivals, "cv");
    set_from_option(arena, scenario, "rate", arrivals, "rate");
    return member_of(arrivals, "rate") != NULL ||
           FAIL(error, "--arrivals and --arrival-cv need a --rate");
}

static bool some_tenant_has(const cJSON *document, const char *key)
{
    const cJSON *tenants = json_at(document, "tenants");
    const cJSON *tenant = NULL;
    cJSON_ArrayForEach (tenant, tenants) {
        if (json_at(tenant, key) != NULL) {
            return true;
        }
    }
    return false;
}

static bool apply_arrivals(Arena *arena, const Scenario *scenario, cJSON *document,
                           KvsimError *error)
{
    cJSON *arrivals = member_of(document, "arrivals");
    const bool closed = scenario_has(scenario, "clients");
    if (scenario_has(scenario, "sessions") && arrivals == NULL &&
        !some_tenant_has(document, "arrivals")) {
        json_add_number(arena, json_add_object(arena, document, "arrivals"), "rate", 1);
    }
    if (!closed && !arrivals_are_named(scenario)) {
        return true;
    }
    if (some_tenant_has(document, "arrivals")) {
        return FAIL(error,
                    "a tenant has arrivals of its own, which %s would miss: edit the "
                    "workload, or use --rate-scale",
                    closed ? "--clients" : "--rate and --arrivals");
    }
    if (closed && member_of(document, "reuse") != NULL) {
        /* Its conversations are made along its own times, and then assigned to the clients. */
        if (arrivals == NULL) {
            json_add_number(arena, json_add_object(arena, document, "arrivals"), "rate", 1);
        }
        return true;
    }
    if (!cJSON_IsObject(arrivals) || (closed && member_of(arrivals, "clients") == NULL)) {
        drop(document, "arrivals");
        arrivals = json_add_object(arena, document, "arrivals");
    }
    set_from_option(arena, scenario, "clients", arrivals, "clients");
    return closed || arrivals_apply_options(arena, scenario, arrivals, error);
}

static void drop_lengths(cJSON *part, bool prompts, bool outputs)
{
    drop(part, "lengths");
    if (prompts) {
        drop(part, "prompt_tokens");
    }
    if (outputs) {
        drop(part, "output_tokens");
    }
}

static bool apply_lengths(Arena *arena, const Scenario *scenario, const cJSON *fitted,
                          cJSON *document, KvsimError *error)
{
    const bool prompts = scenario_has(scenario, "prompt-tokens");
    const bool outputs = scenario_has(scenario, "output-tokens");
    if (!prompts && !outputs && fitted == NULL) {
        return true;
    }
    if (fitted != NULL && (prompts || outputs)) {
        return FAIL(error, "--lengths-from cannot go with --prompt-tokens or --output-tokens");
    }
    if (member_of(document, "lengths") != NULL && prompts != outputs) {
        return FAIL(error, "this workload draws prompts and outputs together: give both "
                           "--prompt-tokens and --output-tokens, or neither");
    }
    /* The options win over the top of the workload, and over each tenant. */
    drop_lengths(document, fitted != NULL || prompts, fitted != NULL || outputs);
    cJSON *tenants = member_of(document, "tenants");
    for (cJSON *tenant = cJSON_IsArray(tenants) ? tenants->child : NULL; tenant != NULL;
         tenant = tenant->next) {
        drop_lengths(tenant, fitted != NULL || prompts, fitted != NULL || outputs);
    }
    set_from_option(arena, scenario, "prompt-tokens", document, "prompt_tokens");
    set_from_option(arena, scenario, "output-tokens", document, "output_tokens");
    if (fitted != NULL) {
        json_add_copy(arena, document, "lengths", json_at(fitted, "lengths"));
    }
    return true;
}

static void apply_end(Arena *arena, const Scenario *scenario, cJSON *document)
{
    if (scenario_has(scenario, "count") || scenario_has(scenario, "duration")) {
        drop(document, "count");
        drop(document, "duration_s");
    }
    set_from_option(arena, scenario, "count", document, "count");
    set_from_option(arena, scenario, "duration", document, "duration_s");
}

bool workload_document(Arena *arena, const Scenario *scenario, Fitted fitted, cJSON **document,
                       KvsimError *error)
{
    const cJSON *given = fitted.like != NULL ? fitted.like : scenario_json(scenario, "workload");
    if (scenario_has(scenario, "preset")) {
        if (!parse_preset(arena, scenario_text(scenario, "preset"), document, error)) {
            return false;
        }
    } else if (given != NULL) {
        if (!cJSON_IsObject(given)) {
            return FAIL(error, "a workload must be a JSON object");
        }
        if (json_at(given, "preset") != NULL) {
            return FAIL(error, "a workload cannot name a preset: give --preset NAME in its place, "
                               "or \"preset\" at the top of a scenario");
        }
        *document = json_add_copy(arena, json_object(arena), "workload", given);
    } else {
        *document = json_object(arena);
    }
    if (member_of(*document, "schema") == NULL) {
        drop(*document, "schema");
        json_add_integer(arena, *document, "schema", WORKLOAD_SCHEMA);
    }
    read_time_units(*document, false, 0);
    apply_end(arena, scenario, *document);
    return apply_lengths(arena, scenario, fitted.lengths, *document, error) &&
           apply_arrivals(arena, scenario, *document, error);
}
