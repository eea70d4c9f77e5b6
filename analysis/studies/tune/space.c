#include "analysis/studies/tune/space.h"

#include <gsl/gsl_sort_long.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

bool space_fixes(const Space *space, const char *name)
{
    for (size_t i = 0; i < space->fixed.count; i++) {
        if (strcmp(space->fixed.items[i], name) == 0) {
            return true;
        }
    }
    return false;
}

static bool values_agree(Arena *arena, const Scenario *one, const Scenario *other, const char *name)
{
    cJSON *both = json_object(arena);
    scenario_echo_one(arena, one, name, both, "one");
    scenario_echo_one(arena, other, name, both, "other");
    return cJSON_Compare(json_at(both, "one"), json_at(both, "other"), true);
}

bool space_has_value(const Space *space, const char *name, const char *text)
{
    Arena *scratch = arena_child(space->arena);
    /* Another GPU may have other defaults. */
    const Scenario *given = space->prices.count > 1 ? space->scenario : space->resolved;
    Scenario *changed = scenario_copy(scratch, given);
    const bool agree = scenario_set(changed, name, text, &(KvsimError){0}) &&
                       values_agree(scratch, given, changed, name);
    arena_destroy(scratch);
    return agree;
}

static bool read_fixed(Space *space, Scenario *scenario, KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "fix", &count);
    for (size_t i = 0; i < count; i++) {
        const char *text = items[i].text + strspn(items[i].text, "-");
        const char *equals = strchr(text, '=');
        const Option *option =
            scenario_option(scenario, text_copy(space->arena, text, strcspn(text, "=")), error);
        if (option == NULL ||
            (equals != NULL && !scenario_set(scenario, option->name, equals + 1, error))) {
            error_prefix(error, "--fix %.60s", items[i].text);
            return false;
        }
        VECTOR_PUSH(space->arena, &space->fixed, option->name);
    }
    space->fixes_prefillers = space_fixes(space, "prefill-replicas");
    if (space_fixes(space, "replicas")) {
        VECTOR_PUSH(space->arena, &space->replica_counts, scenario_integer(scenario, "replicas"));
    }
    return true;
}

static bool changes_the_question(const Scenario *scenario, const Option *option)
{
    const OptionRows *rows = scenario_rows(scenario);
    for (size_t i = 0; i < rows->count; i++) {
        const OptionGroup *group = rows->items[i].group;
        if (rows->items[i].option == option) {
            return group->sets == NULL
                       ? strcmp(group->name, "policy") != 0
                       : strstr(group->sets, "input") != NULL || strcmp(option->name, "slo") == 0;
        }
    }
    return false;
}

static bool add_varied(Space *space, const Axis *axis, KvsimError *error)
{
    Arena *arena = space->arena;
    Dimension dimension = {.name = axis->option->name, .given = NOT_LISTED};
    const bool is_numeric = option_is_numeric(axis->option) && strchr(dimension.name, '.') == NULL;
    double nearest = INFINITY;
    for (size_t i = 0; i < axis->values.count; i++) {
        const char *value = axis->values.items[i];
        Arena *scratch = arena_child(arena);
        Scenario *changed = scenario_copy(scratch, space->scenario);
        if (!axis_apply(scratch, axis, value, changed, error)) {
            return false;
        }
        if (values_agree(scratch, space->resolved, changed, axis->option->name)) {
            dimension.given = (int)i;
        }
        const double distance = is_numeric ? fabs(scenario_number(changed, dimension.name) -
                                                  scenario_number(space->resolved, dimension.name))
                                           : INFINITY;
        if (dimension.given == (int)i || distance < nearest) {
            dimension.first = (int)i;
            nearest = distance;
        }
        if (strcmp(axis->option->name, "replicas") == 0) {
            VECTOR_PUSH(arena, &space->replica_counts, scenario_integer(changed, "replicas"));
        }
        arena_destroy(scratch);
        VECTOR_PUSH(arena, &dimension.alternatives,
                    (Alternative){
                        text_format(arena, "%s=%s", name_as_key(arena, axis->option->name), value),
                        .varied = axis, .varied_value = value});
    }
    if (strcmp(axis->option->name, "replicas") == 0) {
        gsl_sort_long(space->replica_counts.items, 1, space->replica_counts.count);
        return true;
    }
    space->fixes_prefillers |= strcmp(axis->option->name, "prefill-replicas") == 0;
    VECTOR_PUSH(arena, &space->dimensions, dimension);
    return space->dimensions.count <= MAX_DIMENSIONS ||
           FAIL(error, "--vary takes at most %d options", MAX_DIMENSIONS);
}

static bool read_varied(Space *space, KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(space->scenario, "vary", &count);
    Axis *axes = ARENA_ARRAY(space->arena, Axis, count + 1);
    space->is_narrowed = count > 0;
    for (size_t i = 0; i < count; i++) {
        if (!axis_parse(space->arena, space->scenario, &items[i], &axes[i], error)) {
            return false;
        }
        bool is_taken = space_fixes(space, axes[i].option->name);
        for (size_t earlier = 0; earlier < i; earlier++) {
            is_taken |= strcmp(axes[earlier].option->name, axes[i].option->name) == 0;
        }
        if (is_taken) {
            return FAIL(error, "--vary and --fix name %s twice; give all of its values in one list",
                        axes[i].option->name);
        }
        if (changes_the_question(space->scenario, axes[i].option)) {
            return FAIL(error,
                        "tune varies the deployment, and --%s is part of the traffic or the "
                        "question; `kvsim sweep` varies those",
                        axes[i].option->name);
        }
        if (!add_varied(space, &axes[i], error)) {
            return false;
        }
    }
    return true;
}

bool space_open(Arena *arena, Scenario *scenario, Space *space, KvsimError *error)
{
    *space = (Space){.arena = arena, .scenario = scenario};
    Traffic *traffic = NULL;
    Notes *unread = ARENA_NEW(arena, Notes);
    unread->arena = arena;
    if (!read_fixed(space, scenario, error) ||
        !prices_read(arena, scenario, NULL, &space->prices, error) ||
        !prices_apply(&space->prices, scenario, error)) {
        return false;
    }
    Plan plan;
    space->resolved = plan_configure(arena, scenario, &plan, error) ? plan.scenario : scenario;
    if (!read_varied(space, error) || !traffic_check_named(scenario, error) ||
        !traffic_open(arena, scenario, NULL, unread, &traffic, error)) {
        return false;
    }
    space->traffic = traffic;
    space->is_priced = space->prices.count > 0 || scenario_has(scenario, "gpu-price");
    return true;
}

Design space_first_design(const Space *space)
{
    Design design = {0};
    for (size_t i = 0; i < space->dimensions.count; i++) {
        design.picks[i] = space->dimensions.items[i].first;
    }
    return design;
}

bool space_has_given_design(const Space *space)
{
    bool has = true;
    for (size_t i = 0; i < space->dimensions.count; i++) {
        has &= space->dimensions.items[i].given != NOT_LISTED;
    }
    return has;
}

bool design_equals(const Design *design, const Design *other)
{
    return design->is_predictive == other->is_predictive &&
           memcmp(design->picks, other->picks, sizeof design->picks) == 0;
}

static bool alternative_apply(Arena *arena, const Alternative *alternative, Scenario *scenario,
                              KvsimError *error)
{
    if (alternative->varied != NULL) {
        return axis_apply(arena, alternative->varied, alternative->varied_value, scenario, error);
    }
    if (alternative->offload_gib_per_gpu > 0) {
        const int64_t gpus = scenario_integer(scenario, "tensor-parallel-size") *
                             scenario_integer(scenario, "pipeline-parallel-size");
        return scenario_set(
            scenario, "tier",
            text_format(arena, "dram:%" PRId64 "GiB", gpus * alternative->offload_gib_per_gpu),
            error);
    }
    for (size_t i = 0; i < alternative->assignments.count; i++) {
        const Assignment *assignment = &alternative->assignments.items[i];
        if (!scenario_set(scenario, assignment->name, assignment->text, error)) {
            return false;
        }
    }
    return true;
}

/* The price of the GPU as given says nothing of another. */
static bool settle_price(Arena *arena, const Space *space, Scenario *scenario, KvsimError *error)
{
    if (space->is_priced && !values_agree(arena, space->scenario, scenario, "gpu") &&
        values_agree(arena, space->scenario, scenario, "gpu-price")) {
        scenario_set(scenario, "gpu-price", NULL, error);
    }
    if (!prices_apply(&space->prices, scenario, error)) {
        return false;
    }
    return !space->is_priced || scenario_has(scenario, "gpu-price") ||
           FAIL(error, "--gpu-prices has no price for %s",
                scenario_has(scenario, "gpu") ? scenario_text(scenario, "gpu") : "the GPU");
}

bool design_scenario(Arena *arena, const Space *space, const Design *design, Scenario **scenario,
                     KvsimError *error)
{
    *scenario = scenario_copy(arena, space->scenario);
    for (size_t i = 0; i < space->dimensions.count; i++) {
        if (!alternative_apply(arena, design_pick(space, design, i), *scenario, error)) {
            return false;
        }
    }
    if (design->is_predictive &&
        (!scenario_set(*scenario, "policy", "predictive", error) ||
         (traffic_facts(space->traffic)->has_identity && !space_fixes(space, "router") &&
          !scenario_set(*scenario, "router", "predictive", error)))) {
        return false;
    }
    return settle_price(arena, space, *scenario, error);
}

static void add_value(Arena *arena, const Scenario *scenario, const char *name, cJSON *values)
{
    const char *key = name_as_key(arena, name);
    if (cJSON_GetObjectItemCaseSensitive(values, key) == NULL) {
        scenario_echo_one(arena, scenario, name, values, key);
    }
}

void alternative_to_json(Arena *arena, const Alternative *alternative, const Scenario *scenario,
                         cJSON *values)
{
    if (alternative->varied != NULL) {
        add_value(arena, scenario, alternative->varied->option->name, values);
    }
    if (alternative->offload_gib_per_gpu > 0) {
        add_value(arena, scenario, "tier", values);
    }
    for (size_t i = 0; i < alternative->assignments.count; i++) {
        const char *name = alternative->assignments.items[i].name;
        /* The count is the search's, and not the 1 that turns disaggregation on. */
        if (strcmp(name, "prefill-replicas") != 0 || scenario_integer(scenario, name) == 0) {
            add_value(arena, scenario, name, values);
        }
    }
}

const char *design_description(Arena *arena, const Space *space, const Design *design)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < space->dimensions.count; i++) {
        if (design->picks[i] != space->dimensions.items[i].given) {
            text_add(&text, "%s%s", text.length > 0 ? ", " : "",
                     design_pick(space, design, i)->description);
        }
    }
    return text.length > 0 ? text.bytes : "today's settings";
}
