#include "analysis/studies/tune/layouts.h"

#include "scenarios/parse/files.h"
#include "sim/base/text.h"

enum {
    MAX_REPLICA_GPUS = 128,
    MAX_TENSOR_PARALLEL = 16,
    NODE_GPUS = 8,
    /* Larger replicas have more room for KV and shorter steps, but lose more to communication. */
    MAX_GROWTH = 4
};

static void assign(Arena *arena, Alternative *alternative, const char *prefix, const char *name,
                   const char *text)
{
    VECTOR_PUSH(arena, &alternative->assignments,
                (Assignment){text_format(arena, "%s%s", prefix, name), text});
}

Alternative layout_alternative(Arena *arena, const ParallelLayout *layout, const char *prefix)
{
    const struct {
        const char *name, *label;
        int size;
    } sizes[] = {{"tensor-parallel-size", "TP", layout->tensor},
                 {"data-parallel-size", "DP", layout->data},
                 {"pipeline-parallel-size", "PP", layout->pipeline},
                 {"decode-context-parallel-size", "DCP", layout->context}};
    Alternative alternative = {0};
    Text text = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assign(arena, &alternative, prefix, sizes[i].name, text_format(arena, "%d", sizes[i].size));
        if (sizes[i].size > 1 || (i == 0 && layout->data == 1)) {
            text_add(&text, "%s%s %d", text.length > 0 ? " x " : "", sizes[i].label, sizes[i].size);
        }
    }
    assign(arena, &alternative, prefix, "enable-expert-parallel",
           layout->expert ? "true" : "false");
    text_add(&text, "%s", layout->expert ? " with EP" : "");
    if (prefix[0] == '\0') {
        assign(arena, &alternative, prefix, "gpu", layout->gpu);
        text_add(&text, " on %s", path_base(layout->gpu));
    }
    alternative.description = text_string(&text);
    return alternative;
}

/* One aggregated replica, with the pool that its own memory gives. False if it would not start. */
static bool plan_unmeasured(Arena *scratch, const Space *space, Alternative alternative, Plan *plan)
{
    Scenario *scenario = scenario_copy(scratch, space->scenario);
    KvsimError error;
    bool starts = scenario_set(scenario, "prefill-replicas", NULL, &error) &&
                  scenario_set(scenario, "prefill", NULL, &error);
    for (size_t i = 0; i < COUNT_OF(POOL_OPTIONS); i++) {
        starts &= scenario_set(scenario, POOL_OPTIONS[i], NULL, &error);
    }
    for (size_t i = 0; i < alternative.assignments.count; i++) {
        const Assignment *assignment = &alternative.assignments.items[i];
        starts &= scenario_set(scenario, assignment->name, assignment->text, &error);
    }
    return starts && plan_configure(scratch, scenario, plan, &error);
}

/* Tells whether the model has experts. */
static bool would_start(const Space *space, const ParallelLayout *layout, bool *has_experts)
{
    Arena *scratch = arena_child(space->arena);
    Plan plan = {0};
    const bool starts =
        plan_unmeasured(scratch, space, layout_alternative(scratch, layout, ""), &plan);
    const Llm *llm = plan.hardware.deployment.llm;
    *has_experts |= llm != NULL && llm->experts > 0;
    arena_destroy(scratch);
    return starts;
}

/* Ranks of a dense model are only more replicas, so it has no data-parallel layouts. */
static void add_layouts_of(const Space *space, const char *gpu, int gpus, ParallelLayouts *layouts)
{
    const int in_node = MIN(gpus, NODE_GPUS);
    const ParallelLayout all[] = {
        {gpu, gpus, 1, 1, 1, false},
        {gpu, gpus, 1, 1, gpus, false},
        {gpu, gpus > NODE_GPUS ? NODE_GPUS : gpus / 2, 1, MAX(2, gpus / NODE_GPUS), 1, false},
        {gpu, gpus, 1, 1, 1, true},
        {gpu, 1, gpus, 1, 1, true},
        {gpu, 2, gpus / 2, 1, 1, true},
        {gpu, in_node, gpus / in_node, 1, 1, true}};
    bool has_experts = false;
    for (size_t i = 0; i < (gpus > 1 ? COUNT_OF(all) : 1); i++) {
        const ParallelLayout *layout = &all[i];
        const bool repeats_tensor_layout = i > 4 && layout->data == 1;
        if (!repeats_tensor_layout && layout->tensor <= MAX_TENSOR_PARALLEL &&
            (has_experts || !layout->expert) && would_start(space, layout, &has_experts)) {
            VECTOR_PUSH(space->arena, layouts, *layout);
        }
    }
}

void layouts_add(const Space *space, const char *gpu, ParallelLayouts *layouts)
{
    const size_t before = layouts->count;
    int max_gpus = MAX_REPLICA_GPUS;
    for (int gpus = 1; gpus <= max_gpus; gpus *= 2) {
        add_layouts_of(space, gpu, gpus, layouts);
        if (layouts->count > before) {
            max_gpus = MIN(max_gpus, MAX(NODE_GPUS, MAX_GROWTH * gpus));
        }
    }
}

void layout_drop_measured_pool(const Space *space, const char *prefix, Alternative *alternative)
{
    for (size_t i = 0; i < COUNT_OF(POOL_OPTIONS); i++) {
        if (scenario_has(space->scenario,
                         text_format(space->arena, "%s%s", prefix, POOL_OPTIONS[i]))) {
            assign(space->arena, alternative, prefix, POOL_OPTIONS[i], NULL);
        }
    }
}

bool limit_crowds_measured_pool(const Space *space, const char *name, const char *text)
{
    Arena *scratch = arena_child(space->arena);
    Alternative changed = {0};
    assign(scratch, &changed, "", name, text);
    Plan given;
    Plan before;
    Plan after;
    const bool crowds = hardware_pool_is_set(space->scenario) &&
                        plan_configure(scratch, space->scenario, &given, &(KvsimError){0}) &&
                        plan_unmeasured(scratch, space, (Alternative){0}, &before) &&
                        plan_unmeasured(scratch, space, changed, &after) &&
                        after.config.engine.kv_blocks <
                            MIN(before.config.engine.kv_blocks, given.config.engine.kv_blocks);
    arena_destroy(scratch);
    return crowds;
}
