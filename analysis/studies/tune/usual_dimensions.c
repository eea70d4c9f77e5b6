/* The dimensions that tune searches when --vary names none. Declared in space.h. */
#include <string.h>

#include "analysis/studies/tune/layouts.h"
#include "sim/base/text.h"

/* Its first alternative changes nothing. */
static Dimension dimension_of(const Space *space, const char *name, DimensionKind kind)
{
    Dimension dimension = {.name = name, .kind = kind};
    VECTOR_PUSH(space->arena, &dimension.alternatives, (Alternative){.description = "as given"});
    return dimension;
}

/* Keeps what it changes. Returns false if that is nothing, or something that --fix holds. */
static bool keep_changes(const Space *space, Alternative *alternative)
{
    size_t kept = 0;
    for (size_t i = 0; i < alternative->assignments.count; i++) {
        const Assignment assignment = alternative->assignments.items[i];
        if (space_has_value(space, assignment.name, assignment.text)) {
            continue;
        }
        if (space_fixes(space, assignment.name)) {
            return false;
        }
        alternative->assignments.items[kept++] = assignment;
    }
    alternative->assignments.count = kept;
    return kept > 0;
}

static void offer(const Space *space, Dimension *dimension, Alternative alternative)
{
    if (keep_changes(space, &alternative)) {
        VECTOR_PUSH(space->arena, &dimension->alternatives, alternative);
    }
}

static Alternative assigning(const Space *space, const char *name, const char *text,
                             const char *description)
{
    Alternative alternative = {.description = description};
    VECTOR_PUSH(space->arena, &alternative.assignments, (Assignment){name, text});
    return alternative;
}

static void add_dimension(Space *space, Dimension dimension)
{
    if (dimension.alternatives.count > 1) {
        VECTOR_PUSH(space->arena, &space->dimensions, dimension);
    }
}

/* Each of the values, between spaces, is described with these words around it. */
static void add_values(Space *space, const char *name, DimensionKind kind, const char *values,
                       const char *before, const char *after)
{
    Dimension dimension = dimension_of(space, name, kind);
    size_t count = 0;
    char **texts = text_split(space->arena, values, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        Alternative alternative = assigning(
            space, name, texts[i], text_format(space->arena, "%s%s%s", before, texts[i], after));
        if (kind == DIMENSION_SETTING && limit_crowds_measured_pool(space, name, texts[i])) {
            layout_drop_measured_pool(space, "", &alternative);
        }
        offer(space, &dimension, alternative);
    }
    add_dimension(space, dimension);
}

static ParallelLayouts add_layouts(Space *space)
{
    const char *given_gpu = scenario_text(space->scenario, "gpu");
    ParallelLayouts layouts = {0};
    if (given_gpu != NULL) {
        layouts_add(space, given_gpu, &layouts);
    }
    for (size_t i = 0; i < space->prices.count; i++) {
        if (!prices_same_gpu(space->prices.items[i].gpu, given_gpu)) {
            layouts_add(space, space->prices.items[i].gpu, &layouts);
        }
    }
    Dimension dimension = dimension_of(space, "layout", DIMENSION_LAYOUT);
    for (size_t i = 0; i < layouts.count; i++) {
        Alternative alternative = layout_alternative(space->arena, &layouts.items[i], "");
        if (keep_changes(space, &alternative)) {
            layout_drop_measured_pool(space, "", &alternative);
            offer(space, &dimension, alternative);
        }
    }
    add_dimension(space, dimension);
    return layouts;
}

/* The prefillers run on the decoders' GPU, so each parallelism is offered once. */
static void add_prefill_layouts(Space *space, const ParallelLayouts *layouts)
{
    Arena *arena = space->arena;
    Dimension dimension = dimension_of(space, "prefill layout", DIMENSION_PREFILL_SETTING);
    for (size_t i = 0; i < layouts->count; i++) {
        Alternative alternative = layout_alternative(arena, &layouts->items[i], "prefill.");
        alternative.description = text_format(arena, "prefillers of %s", alternative.description);
        bool is_new = layouts->items[i].context == 1;
        for (size_t k = 0; k < dimension.alternatives.count; k++) {
            is_new &=
                strcmp(dimension.alternatives.items[k].description, alternative.description) != 0;
        }
        for (size_t k = 0; k < alternative.assignments.count; k++) {
            is_new &= !space_fixes(space, alternative.assignments.items[k].name) &&
                      !space_fixes(space, strchr(alternative.assignments.items[k].name, '.') + 1);
        }
        if (is_new) {
            layout_drop_measured_pool(space, "prefill.", &alternative);
            VECTOR_PUSH(arena, &dimension.alternatives, alternative);
        }
    }
    /* Prefillers would inherit the pool that was measured on the decoders' layout. */
    if (!hardware_pool_is_set(space->scenario)) {
        add_dimension(space, dimension);
    }
}

static void add_roles(Space *space)
{
    Dimension dimension = dimension_of(space, "roles", DIMENSION_ROLES);
    if (scenario_integer(space->scenario, "prefill-replicas") == 0) {
        offer(space, &dimension,
              assigning(space, "prefill-replicas", "1", "separate prefill and decode replicas"));
    } else {
        Alternative together =
            assigning(space, "prefill-replicas", "0", "prefill and decode on the same replicas");
        VECTOR_PUSH(space->arena, &together.assignments, (Assignment){"prefill", NULL});
        offer(space, &dimension, together);
    }
    add_dimension(space, dimension);
}

static void add_routers(Space *space, bool has_identity)
{
    static const struct {
        const char *name, *description;
        bool needs_identity;
    } routers[] = {{"kv-cost", "Dynamo's KV router", false},
                   {"prefix-aware", "SGLang's cache-aware router", true},
                   {"weighted:gauges=published", "llm-d's router", true},
                   {"least-loaded", "least-loaded routing", false},
                   {"round-robin", "round-robin routing", false}};
    Dimension dimension = dimension_of(space, "router", DIMENSION_SETTING);
    for (size_t i = 0; i < COUNT_OF(routers); i++) {
        if (has_identity || !routers[i].needs_identity) {
            offer(space, &dimension,
                  assigning(space, "router", routers[i].name, routers[i].description));
        }
    }
    add_dimension(space, dimension);
}

static void add_offload(Space *space)
{
    static const int64_t gib_per_gpu[] = {64, 128, 256};
    if (space_fixes(space, "tier")) {
        return;
    }
    Dimension dimension = dimension_of(space, "tier", DIMENSION_SETTING);
    offer(space, &dimension, assigning(space, "tier", NULL, "no offload"));
    for (size_t i = 0; i < COUNT_OF(gib_per_gpu); i++) {
        VECTOR_PUSH(space->arena, &dimension.alternatives,
                    (Alternative){text_format(space->arena, "%d GiB of CPU offload for each GPU",
                                              (int)gib_per_gpu[i]),
                                  .offload_gib_per_gpu = gib_per_gpu[i]});
    }
    add_dimension(space, dimension);
}

static void add_number_formats(Space *space)
{
    static const char *const formats[][3] = {{"fp8-kv", "kv-cache-dtype", "an FP8 KV cache"},
                                             {"fp8-weights", "quantization", "FP8 weights"}};
    size_t count = 0;
    const OptionValue *allowed = scenario_items(space->scenario, "allow", &count);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        bool is_allowed = false;
        for (size_t k = 0; k < count; k++) {
            is_allowed |= strcmp(allowed[k].text, formats[i][0]) == 0;
        }
        Alternative alternative = assigning(space, formats[i][1], "fp8", formats[i][2]);
        Dimension dimension = dimension_of(space, formats[i][1], DIMENSION_SETTING);
        if (is_allowed && space->dimensions.count < MAX_DIMENSIONS &&
            keep_changes(space, &alternative)) {
            layout_drop_measured_pool(space, "", &alternative);
            offer(space, &dimension, alternative);
            add_dimension(space, dimension);
        }
    }
}

/* Only the orders that the engine itself ships. */
static void add_queue_order(Space *space, bool has_priorities)
{
    const Scenario *scenario = space->scenario;
    if (scenario_is(scenario, "engine", "sglang")) {
        Dimension dimension = dimension_of(space, "policy", DIMENSION_SETTING);
        if (scenario_is(scenario, "policy", "lru")) {
            offer(space, &dimension,
                  assigning(space, "policy", "lru:order=longest-prefix", "longest prefix first"));
        } else if (scenario_is(scenario, "policy", "lru:order=longest-prefix")) {
            offer(space, &dimension, assigning(space, "policy", "lru", "first come, first served"));
        }
        add_dimension(space, dimension);
    } else if (has_priorities) {
        add_values(space, "scheduling-policy", DIMENSION_SETTING, "fcfs priority", "",
                   " scheduling");
    }
}

void space_add_usual_dimensions(Space *space, bool has_priorities)
{
    const Scenario *scenario = space->scenario;
    if (space->is_narrowed) {
        add_number_formats(space);
        return;
    }
    const bool has_identity = traffic_facts(space->traffic)->has_identity;
    const bool has_model = scenario_has(scenario, "model");
    /* A constant step time says nothing of what other hardware would do. */
    const bool models_hardware = has_model && !scenario_has(scenario, "step-time");
    const ParallelLayouts layouts = models_hardware ? add_layouts(space) : (ParallelLayouts){0};
    add_routers(space, has_identity);
    if (has_identity && has_model) {
        add_offload(space);
    }
    add_number_formats(space);
    add_values(space, "max-num-batched-tokens", DIMENSION_SETTING,
               "512 1024 2048 4096 8192 16384 32768", "a budget of ", " tokens a step");
    add_values(space, "max-num-seqs", DIMENSION_SETTING, "2 4 8 16 32 64 128 256 512 1024",
               "at most ", " requests in a batch");
    add_queue_order(space, has_priorities);
    if (models_hardware) {
        add_roles(space);
        add_prefill_layouts(space, &layouts);
        add_values(space, "prefill.max-num-batched-tokens", DIMENSION_PREFILL_SETTING, "8192 32768",
                   "a budget of ", " tokens a step on the prefillers");
    }
}
