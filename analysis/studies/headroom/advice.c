#include "analysis/studies/headroom/advice.h"

#include <math.h>

#include "analysis/common/units.h"
#include "sim/base/text.h"

/* A burst of more than this many reserves is named in the finding. */
static const int64_t RARE_BURST_RESERVES = 2;

/* What has a pool. */
static const char *owner_of(const GroupHeadroom *group)
{
    static const char *const names[][2] = {[KVSIM_ROLE_BOTH] = {"replica", "data-parallel rank"},
                                           [KVSIM_ROLE_PREFILL] = {"prefiller", "prefill rank"},
                                           [KVSIM_ROLE_DECODE] = {"decoder", "decode rank"}};
    return names[group->replicas.role][group->replicas.config->data_parallel_size > 1];
}

static const char *blocks_phrase(Arena *arena, const PoolNeeds *needs, int64_t blocks)
{
    const char *counted = show_counted(arena, (double)blocks, "block");
    return isnan(needs->block_bytes)
               ? counted
               : text_format(arena, "%s (%s)", counted,
                             show_bytes(arena, (double)blocks * needs->block_bytes));
}

static void say_budget(Text *text, const GroupHeadroom *group)
{
    Arena *arena = text->arena;
    const PoolNeeds *needs = &group->needs;
    const PoolBudget *tightest = group->tightest;
    const char *reserve = blocks_phrase(arena, needs, tightest->reserve_blocks);
    const char *window = show_time(arena, tightest->window_s);
    const char *pool = show_count(arena, (double)needs->pool_blocks);
    if (tightest->slack_blocks < 0) {
        text_add(text,
                 "The reserve does not fit: each %s needs %s above its baseline for a burst of %s, "
                 "and its pool of %s is %s short.",
                 owner_of(group), reserve, window, pool,
                 blocks_phrase(arena, needs, -tightest->slack_blocks));
        return;
    }
    text_add(text,
             "Keep %s free on each %s to ride out a burst for %s: the pool of %s holds that and "
             "the baseline, with %s to spare.",
             reserve, owner_of(group), window, pool,
             show_count(arena, (double)tightest->slack_blocks));
    /* A percentile leaves out bursts that are rare, however large. */
    if (group->worst_growth.blocks > RARE_BURST_RESERVES * tightest->reserve_blocks) {
        text_add(text,
                 " The worst burst, of %s, is too rare to enter that reserve: --burst-percentile "
                 "100 covers it.",
                 blocks_phrase(arena, needs, group->worst_growth.blocks));
    }
}

static void say_cause(Text *text, const GroupHeadroom *group)
{
    Arena *arena = text->arena;
    const PoolDemand *demand = group->demand;
    const double decoded = MIN(1, MAX(0, share_of((double)group->worst_growth.output_blocks,
                                                  (double)group->worst_growth.blocks)));
    switch (group->source) {
    case GROWTH_UNEVEN_ROUTING:
        text_add(text,
                 "The growth comes from uneven load: %s %d needs %s times what the others do.",
                 owner_of(group), demand->busiest, show_number(arena, demand->unevenness));
        break;
    case GROWTH_ONE_HIT_PREFIXES:
        text_add(text,
                 "The need comes mostly from cached prefixes, and %s of the blocks stored are "
                 "never used again.",
                 show_share(arena, demand->one_hit_share));
        break;
    case GROWTH_LONG_DECODES:
        text_add(text,
                 "The growth comes from long decodes (%s of the worst window's), which go on after "
                 "admission stops.",
                 show_share(arena, decoded));
        break;
    case GROWTH_LONG_PREFILLS:
        text_add(text, "The growth comes from new prompts (%s of the worst window's).",
                 show_share(arena, 1 - decoded));
        break;
    }
}

static void say_remedy(Text *text, const HeadroomRemedy *remedy, const HeadroomRemedy *before)
{
    Arena *arena = text->arena;
    text_add(text, " With %s, ", remedy->flags);
    if (remedy->kind == REMEDY_POLICY) {
        text_add(text, "the hit rate goes from %s to %s",
                 show_share(arena, before->prefix_hit_rate),
                 show_share(arena, remedy->prefix_hit_rate));
    } else if (remedy->fits && !before->fits) {
        text_add(text, "the reserve fits");
    } else {
        text_add(text, "active blocks and the reserve fall from %s to %s",
                 show_count(arena, (double)before->need_blocks),
                 show_count(arena, (double)remedy->need_blocks));
    }
    text_add(text, " and p95 TTFT goes from %s to %s", show_time(arena, before->ttft_p95_s),
             show_time(arena, remedy->ttft_p95_s));
    if (remedy->cost_per_month > before->cost_per_month) {
        text_add(text, ", for %s a month more",
                 show_money(arena, remedy->cost_per_month - before->cost_per_month));
    }
    text_add(text, ".");
}

const char *advice_remedy(Arena *arena, const HeadroomAdvice *advice)
{
    const HeadroomRemedy before = remedy_of_no_change(&advice->headroom);
    Text text = {.arena = arena};
    say_cause(&text, headroom_tightest(&advice->headroom));
    const size_t cause_length = text.length;
    for (size_t i = 0; i < advice->remedies.count; i++) {
        if (advice->remedies.items[i].helps) {
            say_remedy(&text, &advice->remedies.items[i], &before);
        }
    }
    if (text.length == cause_length && !before.fits && advice->remedies.count > 0) {
        text_add(&text, " None of the changes that were replayed makes the reserve fit and keeps "
                        "up with the load.");
    }
    return text_string(&text);
}

const PoolBudget *advice_outlasted(const GroupHeadroom *group)
{
    const PoolBudget *outlasted = NULL;
    for (size_t i = 0; i < group->budgets.count; i++) {
        const PoolBudget *budget = &group->budgets.items[i];
        outlasted = group->demand->longest_overload_s > budget->window_s ? budget : outlasted;
    }
    return outlasted;
}

static void say_overload(Text *text, const Headroom *headroom)
{
    const GroupHeadroom *group = headroom_tightest(headroom);
    const PoolBudget *outlasted = advice_outlasted(group);
    if (headroom->demand->uncapped->overloaded) {
        text_add(text, " The queue grows to the end even with no limit on blocks, so more memory "
                       "alone would not keep up with this load, and no reserve covers it.");
    } else if (outlasted != NULL) {
        text_add(text,
                 " Demand stays above the pool for %s on end, which outlasts the %s window: no "
                 "reserve covers that, and on this fleet only admission control can help.",
                 show_time(text->arena, group->demand->longest_overload_s),
                 show_time(text->arena, outlasted->window_s));
    }
}

static void say_low_watermark(Text *text, const GroupHeadroom *group)
{
    const PoolBudget *quickest = group->budgets.items;
    const int64_t low = quickest->watermarks.low_blocks;
    const PoolNeeds *needs = &group->needs;
    text_add(text, " Shed load below %s free blocks%s, where vllm:kv_cache_usage_perc passes %.3f",
             show_count(text->arena, (double)low),
             group->replicas.role == KVSIM_ROLE_DECODE ? " on a decoder" : "",
             needs_usage_at(needs, low));
    if (quickest != group->tightest) {
        text_add(text, " (for a reaction of %s)", show_time(text->arena, quickest->window_s));
    }
    text_add(text, "%s.",
             needs->pool_blocks - needs->active_blocks < low
                 ? "; the planned load passes that mark even with no burst"
                 : "");
}

/* Watermarks refuse requests, so they are advised only where they spared preemptions. */
static void say_watermarks(Text *text, const HeadroomAdvice *advice)
{
    Arena *arena = text->arena;
    double preemptions[2] = {0};
    double lost[2] = {0};
    for (size_t i = 0; i < advice->trials.all.count; i++) {
        const WatermarkTrial *trial = &advice->trials.all.items[i];
        preemptions[trial->watermarks_on] += (double)trial->result->preemptions;
        lost[trial->watermarks_on] +=
            (double)(trial->result->requests.rejected + trial->result->requests.timed_out);
    }
    const char *refused = show_counted(arena, MAX(0, lost[1] - lost[0]), "request");
    if (preemptions[1] < preemptions[0]) {
        say_low_watermark(text, advice->headroom.groups);
        text_add(text,
                 " Over all replays of the worst windows, that took preemptions from %s to %s, and "
                 "refused %s.",
                 show_count(arena, preemptions[0]), show_count(arena, preemptions[1]), refused);
    } else if (preemptions[0] == 0) {
        text_add(text,
                 " This traffic needs no watermarks: no replay of its worst windows preempted "
                 "without them%s.",
                 lost[1] > lost[0] ? text_format(arena, ", and they refused %s", refused) : "");
    } else {
        text_add(text,
                 " Watermarks do not help: replays of the worst windows had %s without them and %s "
                 "with them.",
                 show_counted(arena, preemptions[0], "preemption"),
                 show_count(arena, preemptions[1]));
    }
}

static void say_arithmetic(Text *text, const GroupHeadroom *group)
{
    const int64_t short_blocks = -group->tightest->slack_blocks;
    if (short_blocks > 0) {
        text_add(text, " Add that much KV memory, or %s.",
                 short_blocks <= group->needs.working_set_blocks
                     ? "keep less of the working set on the GPU"
                     : "more replicas");
    }
    if (group->budgets.items->watermarks.low_blocks > 0) {
        say_low_watermark(text, group);
    }
}

const char *advice_finding(Arena *arena, const HeadroomAdvice *advice)
{
    const Headroom *headroom = &advice->headroom;
    const GroupHeadroom *tightest = headroom_tightest(headroom);
    const GroupHeadroom *prompts = &headroom->groups[headroom->group_count - 1];
    const double cost = headroom_cost_per_month(headroom);
    Text text = {.arena = arena};
    if (group_misses_hit_rate(prompts)) {
        text_add(&text, "No pool reaches a hit rate of %s: what follows is for the ceiling, %s. ",
                 show_share(arena, prompts->demand->target_hit_rate),
                 show_share(arena, prompts->demand->ceiling_hit_rate));
    }
    say_budget(&text, tightest);
    if (headroom->group_count > 1) {
        text_add(&text, " ");
        say_budget(&text, tightest == prompts ? headroom->groups : prompts);
    }
    if (headroom->demand == NULL) {
        say_arithmetic(&text, tightest);
    } else {
        say_overload(&text, headroom);
        text_add(&text, " %s", advice_remedy(arena, advice));
        if (advice->trials.watermarks->low_blocks > 0) {
            say_watermarks(&text, advice);
        }
    }
    if (!isnan(cost)) {
        text_add(&text, " The fleet's GPUs cost %s a month, at %s a GPU-hour, busy or not.",
                 show_money(arena, cost),
                 show_money(arena, scenario_number(headroom->plan->scenario, "gpu-price")));
    }
    return text_string(&text);
}
