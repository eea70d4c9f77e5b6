#include "analysis/studies/tiers/tiers.h"

#include <math.h>

#include "analysis/common/caveats.h"
#include "analysis/common/provenance.h"
#include "analysis/common/units.h"
#include "analysis/studies/tiers/arithmetic.h"
#include "analysis/studies/tiers/choice_json.h"
#include "analysis/studies/tiers/what_if.h"
#include "scenarios/parse/unused.h"
#include "sim/cache/retention.h"

/* Gaps come from a histogram, so a TTL must be this much longer to be sure of them. */
static const double GAP_ERROR = 1.005;

/* A TTL that the user gave runs through idle time. One that is being sought must not depend on it.
 * The tally's gaps last as long as the context's arena. */
static bool retain(const TiersContext *context, int64_t ttl_ns, RetentionTally *tally,
                   KvsimError *error)
{
    Arena *scratch = arena_child(context->arena);
    const KvsimSource recorded = recording_source(scratch, context->cache.recipe);
    const KvsimSource source = isnan(context->options.ttl_s)
                                   ? without_idle_gaps(scratch, recorded, &context->span)
                                   : recorded;
    Retention *retention = retention_create(scratch, source, context->cache.lru.block_size, ttl_ns);
    const bool read = retention_advance(retention, INT64_MAX, error);
    Histogram *gaps_ns = ARENA_NEW(context->arena, Histogram);
    *tally = *retention_tally(retention);
    *gaps_ns = *tally->gaps_ns;
    tally->gaps_ns = gaps_ns;
    arena_destroy(scratch);
    return read;
}

/* A hybrid model can use only a share of the prefixes that are present. */
static double hit_rate_of(const TiersContext *context, const RetentionTally *tally)
{
    const PromptCache *cache = &context->cache;
    const double present = lru_curve_ceiling(&cache->lru);
    const double usable = present > 0 ? cache->ceiling.hit_rate / present : 1;
    return usable * share_of((double)tally->hit_tokens, (double)tally->prompt_tokens);
}

static bool add_working_set(const TiersContext *context, const RetentionTally *for_ever,
                            double target_hit_rate, cJSON *result, KvsimError *error)
{
    const Plan *plan = context->plan;
    const double share_of_hits = MIN(1, share_of(target_hit_rate, hit_rate_of(context, for_ever)));
    const double ttl_s = isnan(context->options.ttl_s)
                             ? ceil(histogram_quantile(for_ever->gaps_ns, share_of_hits) *
                                    GAP_ERROR / (double)NS_PER_S)
                             : context->options.ttl_s;
    RetentionTally tally;
    if (!retain(context, s_to_ns(ttl_s), &tally, error)) {
        return false;
    }
    json_add_number(context->arena, result, "ceiling_hit_rate", hit_rate_of(context, for_ever));
    json_add_number(context->arena, result, "ttl_s", ttl_s);
    json_add_number(context->arena, result, "ttl_hit_rate", hit_rate_of(context, &tally));
    tier_capacity_to_json(context->arena, plan->scenario, tiers_token_bytes(context),
                          (double)tally.peak_blocks * context->cache.lru.block_size, result);
    return true;
}

static void note_choice(const TiersContext *context, const TierChoice *choice, double ceiling,
                        Notes *notes)
{
    const char *policy = context->plan->config.policy;
    caveats_of_losses(notes, policy, choice->examined->result);
    caveats_of_fleet(notes, policy, choice->examined->result);
    caveats_of_answer(notes, context->plan, choice->examined->result);
    caveats_of_cold_start(notes, &context->cache.lru);
    if (choice->target_hit_rate > ceiling) {
        notes_add(notes, "No cache of any size can hit more than %s of these prompts.",
                  show_share(notes->arena, ceiling));
    }
    if (context->options.redundancy != floor(context->options.redundancy)) {
        notes_add(notes, "The replays keep whole copies, so there --redundancy is rounded up.");
    }
    if (context->group.role == KVSIM_ROLE_PREFILL) {
        notes_add(notes,
                  "The tiers are the prefillers', since a hit there is what spares a prefill.");
    }
    notes_add(notes, "Speeds and prices (US dollars) are round figures for common parts. Give "
                     "yours as in --tier nvme:4TB:bandwidth=12GB:price=0.05:link_price=20 or "
                     "--tier dram:1TiB:included=512GiB.");
}

static bool size_tiers(const TiersContext *context, Progress progress, cJSON *result, Notes *notes,
                       KvsimError *error)
{
    const LruCurve *lru = &context->cache.lru;
    RetentionTally for_ever;
    if (!retain(context, RETAIN_FOR_EVER, &for_ever, error)) {
        return false;
    }
    const double distinct_tokens = (double)for_ever.distinct_blocks * lru->block_size;
    const double distinct_bytes = distinct_tokens * tiers_token_bytes(context);
    TierCandidates candidates;
    /* Tiers hold outputs too, which the LRU curve leaves out. */
    StackSearch search = {.candidates = &candidates,
                          .bytes_per_lru_block =
                              MAX(1, distinct_bytes) / (double)MAX(1, lru->distinct_blocks)};
    TierChoice choice;
    if (!candidates_list(context, distinct_bytes,
                         distinct_bytes + (double)for_ever.hit_tokens * tiers_token_bytes(context),
                         &candidates, error) ||
        !choice_make(&search, progress, &choice, error)) {
        return false;
    }
    choice_to_json(&candidates, &choice, result);
    note_choice(context, &choice, hit_rate_of(context, &for_ever), notes);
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
    return plan->config.engine.block_bytes > 0 ||
           FAIL(error, "a tier needs the size of a token; give --model or --bytes-per-token");
}

static bool check_deployment(const TiersContext *context, KvsimError *error)
{
    const KvLayout layout = kv_layout_of(context->arena, context->group.config, 1);
    if (layout.has_state && !layout.caches) {
        return FAIL(error, "this model's recurrent states are not cached, so no tier can hit; give "
                           "--enable-prefix-caching, with a --mamba-cache-mode of align or all");
    }
    const double stated =
        scenario_number_or(context->plan->scenario, "bytes-per-token", tiers_token_bytes(context));
    return stated == tiers_token_bytes(context) ||
           FAIL(error, "--bytes-per-token differs from the deployment's %.0f; leave it out",
                tiers_token_bytes(context));
}

bool tiers_study(const Study *study, cJSON **result, KvsimError *error)
{
    if (!traffic_is_named(study->scenario)) {
        return tiers_from_figures(study, result, error);
    }
    Arena *arena = study->arena;
    Plan plan;
    TiersContext context;
    if (!plan_for_trace(arena, study->scenario, &plan, error) ||
        !tiers_context_open(arena, &plan, &context, error) || !check_deployment(&context, error)) {
        return false;
    }
    *result = result_create(arena, "tiers", plan.scenario);
    plan_describe(arena, &plan, *result);
    provenance_add_files(arena, plan.scenario, *result);
    const bool has_identity = traffic_facts(plan.traffic)->has_identity;
    if (!has_identity) {
        tier_capacity_to_json(arena, plan.scenario, tiers_token_bytes(&context), NAN, *result);
    }
    if (has_identity ? !size_tiers(&context, study->progress, *result, &plan.notes, error)
                     : !what_if_to_json(&context, study->progress, *result, error)) {
        return false;
    }
    arrival_span_note(&plan.notes, &context.span);
    tiers_note_unmeasured(&plan.notes);
    plan_note_first_policy_only(&plan, &plan.notes);
    notes_to_json(arena, &plan.notes, *result);
    return true;
}
