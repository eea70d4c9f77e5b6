#include "analysis/studies/tiers/tiers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/common/caveats.h"
#include "analysis/common/provenance.h"
#include "analysis/common/units.h"
#include "analysis/studies/tiers/arithmetic.h"
#include "analysis/studies/tiers/choice.h"
#include "analysis/studies/tiers/what_if.h"
#include "scenarios/parse/unused.h"
#include "scenarios/parse/words.h"
#include "sim/cache/retention.h"

static const char *const ANSWERS[] = {[CHOICE_TIER] = "tier",
                                      [CHOICE_NONE_NEEDED] = "none_needed",
                                      [CHOICE_RECOMPUTE] = "recompute",
                                      [CHOICE_OUT_OF_REACH] = "out_of_reach"};

/* Gaps come from a histogram, so a TTL must be this much longer to be sure of them. */
static const double GAP_ERROR = 1.005;
/* Per-replica tiers that reach less than this share of the ceiling are losing hits to routing. */
static const double SCATTERED_SHARE = 0.75;

static double token_bytes(const Plan *plan)
{
    return (double)plan->config.engine.block_bytes / plan->config.engine.block_size;
}

/* The tally's gaps last as long as the context's arena. */
static bool retain(const TiersContext *context, int64_t ttl_ns, RetentionTally *tally,
                   KvsimError *error)
{
    Arena *scratch = arena_child(context->arena);
    Retention *retention =
        retention_create(scratch, traffic_timed_source(scratch, context->plan->traffic),
                         context->plan->config.engine.block_size, ttl_ns);
    const bool read = retention_advance(retention, INT64_MAX, error);
    Histogram *gaps_ns = ARENA_NEW(context->arena, Histogram);
    *tally = *retention_tally(retention);
    *gaps_ns = *tally->gaps_ns;
    tally->gaps_ns = gaps_ns;
    arena_destroy(scratch);
    return read;
}

static double hit_rate_of(const RetentionTally *tally)
{
    return share_of((double)tally->hit_tokens, (double)tally->prompt_tokens);
}

static bool add_working_set(const TiersContext *context, const RetentionTally *for_ever,
                            double target_hit_rate, cJSON *result, KvsimError *error)
{
    const Plan *plan = context->plan;
    const double share_of_hits = MIN(1, share_of(target_hit_rate, hit_rate_of(for_ever)));
    const double ttl_s = scenario_number_or(
        plan->scenario, "ttl",
        ceil(histogram_quantile(for_ever->gaps_ns, share_of_hits) * GAP_ERROR / (double)NS_PER_S));
    RetentionTally tally;
    if (!retain(context, s_to_ns(ttl_s), &tally, error)) {
        return false;
    }
    json_add_number(context->arena, result, "ceiling_hit_rate", hit_rate_of(for_ever));
    json_add_number(context->arena, result, "ttl_s", ttl_s);
    json_add_number(context->arena, result, "ttl_hit_rate", hit_rate_of(&tally));
    tier_capacity_to_json(context->arena, plan->scenario, token_bytes(plan),
                          (double)tally.peak_blocks * plan->config.engine.block_size, result);
    return true;
}

static int smallest_first(const void *left, const void *right)
{
    const TierStack *a = *(const TierStack *const *)left;
    const TierStack *b = *(const TierStack *const *)right;
    return (a->usable_bytes > b->usable_bytes) - (a->usable_bytes < b->usable_bytes);
}

static void add_family(const TierCandidates *candidates, const TierChoice *choice, const char *name,
                       cJSON *families)
{
    Arena *arena = candidates->context->arena;
    TierStacks members = {0};
    for (size_t i = 0; i < candidates->stacks.count; i++) {
        if (stack_is_of(candidates->stacks.items[i], name)) {
            VECTOR_PUSH(arena, &members, candidates->stacks.items[i]);
        }
    }
    if (members.count == 0) {
        return;
    }
    qsort(members.items, members.count, sizeof(TierStack *), smallest_first);
    cJSON *family = json_add_object(arena, families, NULL);
    json_add_string(arena, family, "name", name);
    cJSON *points = json_add_array(arena, family, "points");
    for (size_t i = 0; i < members.count; i++) {
        cJSON *point = json_add_object(arena, points, NULL);
        stack_to_json(arena, members.items[i], point);
        json_add_bool(arena, point, "met", choice_is_met_by(choice, members.items[i]));
    }
}

static cJSON *add_stack(const TiersContext *context, const TierStack *stack, cJSON *parent,
                        const char *key)
{
    cJSON *object = json_add_object(context->arena, parent, key);
    stack_to_json(context->arena, stack, object);
    stack_flows_to_json(context, stack, object);
    return object;
}

static void add_choice(const TierCandidates *candidates, const TierChoice *choice, cJSON *result)
{
    const TiersContext *context = candidates->context;
    Arena *arena = context->arena;
    json_add_string(arena, result, "answer", ANSWERS[choice->kind]);
    json_add_string(arena, result, "finding", choice_finding(candidates, choice));
    result_set_passed(arena, result, choice->kind != CHOICE_OUT_OF_REACH);
    json_add_number(arena, result, "requests",
                    json_number_at(choice->alone->run, "requests.offered", NAN));
    json_add_number(arena, result, "target_hit_rate", choice->target_hit_rate);
    flow_to_json(context, &choice->examined->readings.all, result);
    cJSON *baseline = json_add_object(arena, result, "baseline");
    stack_to_json(arena, choice->alone, baseline);
    json_add_bool(arena, baseline, "met", choice_is_met_by(choice, choice->alone));
    if (choice->kind != CHOICE_OUT_OF_REACH) {
        const TierStack *stack = choice->kind == CHOICE_TIER ? choice->examined : choice->alone;
        cJSON *recommended = json_add_object(arena, result, "recommended");
        stack_to_json(arena, stack, recommended);
        json_add_string(arena, recommended, "options", stack_options(arena, stack));
        json_add_copy(arena, recommended, "run", stack->run);
    }
    cJSON *examined = add_stack(context, choice->examined, result, "examined");
    json_add_number(arena, examined, "spared_gpus", choice->spared_gpus);
    json_add_number(arena, examined, "break_even_gpu_price", choice_break_even_price(choice));
    add_stack(context, choice->rebuilding, result, "rebuild");
    cJSON *families = json_add_array(arena, result, "stacks");
    for (size_t i = 0; i < candidates->families.count; i++) {
        add_family(candidates, choice, candidates->families.items[i]->name, families);
    }
    add_family(candidates, choice, "given", families);
}

static void note_choice(const TierCandidates *candidates, const TierChoice *choice, double ceiling,
                        Notes *notes)
{
    const Plan *plan = candidates->context->plan;
    const double redundancy = scenario_number(plan->scenario, "redundancy");
    double best_local = stack_hit_rate(choice->alone);
    for (size_t i = 1; i < candidates->stacks.count; i++) {
        const TierStack *stack = candidates->stacks.items[i];
        if (!stack->specs[stack->tier_count - 1].tier.fleet_wide) {
            best_local = MAX(best_local, stack_hit_rate(stack));
        }
    }
    if (plan->config.fleet.replicas > 1 && best_local < SCATTERED_SHARE * ceiling &&
        words_include("round-robin random least-loaded power-of-two", ' ',
                      plan->config.fleet.router)) {
        notes_add(notes,
                  "The %s router scatters a prefix over the replicas, so tiers of their own hit %s "
                  "at most. Try --router kv-cost before you buy.",
                  plan->config.fleet.router, show_share(notes->arena, best_local));
    }
    if (choice->target_hit_rate > ceiling) {
        notes_add(notes, "No cache of any size can hit more than %s of these prompts.",
                  show_share(notes->arena, ceiling));
    }
    if (redundancy != floor(redundancy)) {
        notes_add(notes, "The replays keep whole copies, so there --redundancy is rounded up.");
    }
    notes_add(notes,
              "Speeds and prices (US dollars) are round figures for common parts. Give yours "
              "as in --tier nvme:4TB:bandwidth=12GB:price=0.05, for a GiB a month.");
}

static bool size_tiers(const TiersContext *context, Progress progress, cJSON *result, Notes *notes,
                       KvsimError *error)
{
    const double block_bytes = (double)context->plan->config.engine.block_bytes;
    RetentionTally for_ever;
    if (!retain(context, RETAIN_FOR_EVER, &for_ever, error)) {
        return false;
    }
    const double distinct_bytes = (double)for_ever.distinct_blocks * block_bytes;
    TierCandidates candidates = candidates_create(context);
    candidates_add_ladders(&candidates, distinct_bytes,
                           distinct_bytes +
                               (double)for_ever.hit_tokens * token_bytes(context->plan));
    TierChoice choice;
    if (!choice_make(&candidates, progress, &choice, error)) {
        return false;
    }
    add_choice(&candidates, &choice, result);
    caveats_of_losses(notes, context->plan->config.policy, choice.examined->result);
    caveats_of_fleet(notes, context->plan->config.policy, choice.examined->result);
    note_choice(&candidates, &choice, hit_rate_of(&for_ever), notes);
    return add_working_set(context, &for_ever, choice.target_hit_rate, result, error);
}

static bool plan_for_trace(Arena *arena, Scenario *scenario, Plan *plan, KvsimError *error)
{
    scenario_default(scenario, "policy", "lru");
    if (scenario_has(scenario, "bytes-per-token") && !scenario_has(scenario, "model")) {
        scenario_default(scenario, "kv-bytes-per-token", "%.0f",
                         scenario_number(scenario, "bytes-per-token"));
    }
    if (!refuse_unused(arena, scenario,
                       "working-set-tokens contexts context-tokens reuse request-rate "
                       "tokens-per-request reads-per-miss writes-per-miss",
                       "is for figures alone; with requests it is measured", error) ||
        !plan_build(arena, scenario, NULL, plan, error)) {
        return false;
    }
    if (plan->config.engine.block_bytes == 0) {
        return FAIL(error, "a tier needs the size of a token; give --model or --bytes-per-token");
    }
    if (scenario_has(scenario, "bytes-per-token") &&
        scenario_number(scenario, "bytes-per-token") != token_bytes(plan)) {
        return FAIL(error, "--bytes-per-token differs from the deployment's %.0f; leave it out",
                    token_bytes(plan));
    }
    return plan->config.engine.enable_prefix_caching ||
           FAIL(error, "tiers keep prefixes, so they need --enable-prefix-caching");
}

bool tiers_study(const Study *study, cJSON **result, KvsimError *error)
{
    if (!traffic_is_named(study->scenario)) {
        return tiers_from_figures(study, result, error);
    }
    Arena *arena = study->arena;
    Plan plan;
    TiersContext context = {.arena = arena, .plan = &plan};
    if (!plan_for_trace(arena, study->scenario, &plan, error) ||
        !arrival_span(arena, plan.traffic, &context.span, error)) {
        return false;
    }
    *result = result_create(arena, "tiers", plan.scenario);
    plan_describe(arena, &plan, *result);
    provenance_add_files(arena, plan.scenario, *result);
    const bool has_identity = traffic_facts(plan.traffic)->has_identity;
    if (!has_identity) {
        tier_capacity_to_json(arena, plan.scenario, token_bytes(&plan), NAN, *result);
    }
    if (has_identity ? !size_tiers(&context, study->progress, *result, &plan.notes, error)
                     : !what_if_to_json(&context, study->progress, *result, error)) {
        return false;
    }
    tiers_note_unmeasured(&plan.notes);
    plan_note_first_policy_only(&plan, &plan.notes);
    notes_to_json(arena, &plan.notes, *result);
    return true;
}
