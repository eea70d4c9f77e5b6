#include "analysis/studies/tiers/choice_json.h"

#include "analysis/studies/tiers/finding.h"
#include "analysis/studies/tiers/stack_json.h"

static const char *const ANSWERS[] = {[CHOICE_TIER] = "tier",
                                      [CHOICE_NONE_NEEDED] = "none_needed",
                                      [CHOICE_RECOMPUTE] = "recompute",
                                      [CHOICE_OUT_OF_REACH] = "out_of_reach"};

static void add_point(const TiersContext *context, const TierChoice *choice, const TierStack *stack,
                      cJSON *point)
{
    stack_to_json(context, stack, point);
    json_add_bool(context->arena, point, "met", stack_meets(stack, choice->target_hit_rate));
}

static void add_families(const TierCandidates *candidates, const TierChoice *choice, cJSON *list)
{
    Arena *arena = candidates->context->arena;
    for (size_t i = 0; i < candidates->families.count; i++) {
        const StackFamily *family = &candidates->families.items[i];
        cJSON *object = json_add_object(arena, list, NULL);
        json_add_string(arena, object, "name", family->name);
        cJSON *points = json_add_array(arena, object, "points");
        for (size_t k = 0; k < family->steps.count; k++) {
            const TierStack *stack = family->steps.items[k].stack;
            if (stack->result != NULL) {
                add_point(candidates->context, choice, stack, json_add_object(arena, points, NULL));
            }
        }
    }
}

static cJSON *add_metered(const TiersContext *context, const TierStack *stack, cJSON *parent,
                          const char *key)
{
    cJSON *object = json_add_object(context->arena, parent, key);
    stack_to_json(context, stack, object);
    stack_flows_to_json(context, stack, object);
    return object;
}

static void add_recommended(const TiersContext *context, const TierStack *stack, cJSON *result)
{
    Arena *arena = context->arena;
    cJSON *recommended = json_add_object(arena, result, "recommended");
    stack_to_json(context, stack, recommended);
    json_add_string(arena, recommended, "options", stack_flags(context, stack));
    json_add_copy(arena, recommended, "run", stack->run);
    cJSON *settled = json_add_object(arena, result, "settled");
    if (context->group.role == KVSIM_ROLE_PREFILL) {
        json_add_array(arena, settled, "tier");
    }
    json_add_copy(arena, settled, tiers_option_name(arena, context, "tier"),
                  json_at(recommended, "tier"));
}

void choice_to_json(const TierCandidates *candidates, const TierChoice *choice, cJSON *result)
{
    const TiersContext *context = candidates->context;
    Arena *arena = context->arena;
    json_add_string(arena, result, "answer", ANSWERS[choice->kind]);
    json_add_string(arena, result, "finding", choice_finding(context, choice));
    result_set_passed(arena, result, choice->kind != CHOICE_OUT_OF_REACH);
    json_add_integer(arena, result, "requests", choice->alone->result->requests.offered);
    json_add_number(arena, result, "target_hit_rate", choice->target_hit_rate);
    flow_to_json(context, &choice->examined->readings.all, result);
    add_point(context, choice, choice->alone, json_add_object(arena, result, "baseline"));
    if (choice->kind != CHOICE_OUT_OF_REACH) {
        add_recommended(context, choice->kind == CHOICE_TIER ? choice->examined : choice->alone,
                        result);
    }
    cJSON *examined = add_metered(context, choice->examined, result, "examined");
    json_add_number(arena, examined, "spared_gpus", choice->spared_gpus);
    json_add_integer(arena, examined, "saved_gpus", choice_saved_gpus(context, choice));
    if (choice->replicas_with > 0) {
        json_add_integer(arena, examined, "replicas", choice->replicas_with);
    }
    json_add_number(arena, examined, "break_even_gpu_price",
                    choice_break_even_price(context, choice));
    json_add_string(arena, examined, "cost_assumptions",
                    stack_cost_assumptions(context, choice->examined));
    add_metered(context, choice->rebuilding, result, "rebuild");
    if (choice->rerouted != NULL) {
        cJSON *rerouted = json_add_object(arena, result, "rerouted");
        json_add_string(arena, rerouted, "router", choice->rerouted->value);
        add_point(context, choice, choice->rerouted, rerouted);
    }
    add_families(candidates, choice, json_add_array(arena, result, "stacks"));
}
