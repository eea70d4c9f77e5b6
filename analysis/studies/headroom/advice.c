#include "analysis/studies/headroom/advice.h"

#include <math.h>

#include "analysis/common/units.h"
#include "sim/base/text.h"

/* Chance alone seldom leaves one replica needing this many times what the others do. */
static const double UNEVEN_NEED = 1.5;

/* A burst of more than this many reserves is named in the finding. */
static const int64_t RARE_BURST_RESERVES = 2;

typedef struct {
    const char *source, *remedy;
} Cause;

const Budget *headroom_quickest(const Headroom *headroom)
{
    return headroom->budgets.items;
}

const Budget *headroom_tightest(const Headroom *headroom)
{
    const Budget *tightest = headroom->budgets.items;
    for (size_t i = 1; i < headroom->budgets.count; i++) {
        const Budget *budget = &headroom->budgets.items[i];
        tightest = budget->slack_blocks < tightest->slack_blocks ? budget : tightest;
    }
    return tightest;
}

bool headroom_misses_hit_rate(const Headroom *headroom)
{
    return headroom->demand != NULL &&
           headroom->demand->target_hit_rate > headroom->demand->ceiling_hit_rate;
}

static Level worst_growth(const Headroom *headroom, const Budget *budget)
{
    return headroom->demand->windows[budget - headroom->budgets.items].active->most;
}

static Cause cause_of(Arena *arena, const Headroom *headroom)
{
    const ReplicaDemand *demand = headroom->demand;
    const Budget *tightest = headroom_tightest(headroom);
    const Needs *needs = &headroom->needs;
    const Level growth = worst_growth(headroom, tightest);
    const double decoded =
        MIN(1, MAX(0, share_of((double)growth.output_blocks, (double)growth.blocks)));
    if (demand->unevenness >= UNEVEN_NEED) {
        return (Cause){
            "uneven_routing",
            text_format(arena,
                        "The growth comes from uneven routing (replica %d needs %s times "
                        "what the others do): route by load, as --router least-loaded "
                        "and kv-cost do.",
                        demand->busiest, show_number(arena, demand->unevenness))};
    }
    if (demand->one_hit_share > 0.5 &&
        needs->working_set_blocks > needs->active_blocks + tightest->reserve_blocks) {
        return (Cause){"one_hit_prefixes",
                       text_format(arena,
                                   "The need comes mostly from one-hit prefixes (%s of the blocks "
                                   "stored are never used again): evict those first, as --policy "
                                   "predictive does, or keep the rest in a tier (`kvsim tiers`).",
                                   show_share(arena, demand->one_hit_share))};
    }
    if (decoded > 0.5) {
        return (Cause){"long_decodes",
                       text_format(arena,
                                   "The growth comes from long decodes (%s of the worst window's), "
                                   "which go on after admission stops: cap max_tokens or lower "
                                   "--max-num-seqs.",
                                   show_share(arena, decoded))};
    }
    return (Cause){"long_prefills",
                   text_format(arena,
                               "The growth comes from prefills (%s of the worst window's): meter "
                               "prompts at the door with --rate-limit-unit prompt-tokens, or give "
                               "long ones replicas of their own.",
                               show_share(arena, 1 - decoded))};
}

static const char *blocks_phrase(Arena *arena, const Needs *needs, int64_t blocks)
{
    const char *counted = show_counted(arena, (double)blocks, "block");
    return isnan(needs->block_bytes)
               ? counted
               : text_format(arena, "%s (%s)", counted,
                             show_bytes(arena, (double)blocks * needs->block_bytes));
}

static const char *cure_for_shortfall(const Headroom *headroom, const Budget *budget)
{
    if (headroom->demand != NULL && headroom->demand->falls_behind) {
        return "Add replicas: more memory alone would not keep up with this load.";
    }
    if (-budget->slack_blocks <= headroom->needs.working_set_blocks) {
        return "Add that much KV memory, or keep less of the working set on the GPU (`kvsim "
               "tiers`).";
    }
    return "Add that much KV memory, or more replicas.";
}

static void say_budget(Text *text, const Headroom *headroom)
{
    Arena *arena = text->arena;
    const Needs *needs = &headroom->needs;
    const Budget *tightest = headroom_tightest(headroom);
    const char *reserve = blocks_phrase(arena, needs, tightest->reserve_blocks);
    const char *window = show_time(arena, tightest->window_s);
    const char *pool = show_count(arena, (double)needs->pool_blocks);
    if (tightest->slack_blocks >= 0) {
        text_add(text,
                 "Keep %s free on each replica to ride out a burst for %s: the pool of %s holds "
                 "that and the baseline, with %s to spare.",
                 reserve, window, pool, show_count(arena, (double)tightest->slack_blocks));
    } else {
        text_add(
            text,
            "The reserve does not fit: each replica needs %s above its baseline for a burst of "
            "%s, and its pool of %s is %s short. %s",
            reserve, window, pool, blocks_phrase(arena, needs, -tightest->slack_blocks),
            cure_for_shortfall(headroom, tightest));
    }
}

/* A percentile leaves out bursts that are rare, however large. */
static void say_worst_burst(Text *text, const Headroom *headroom)
{
    const Budget *tightest = headroom_tightest(headroom);
    const int64_t worst_blocks = worst_growth(headroom, tightest).blocks;
    if (tightest->slack_blocks >= 0 &&
        worst_blocks > RARE_BURST_RESERVES * tightest->reserve_blocks) {
        text_add(text,
                 " The worst burst, of %s, is too rare to enter that reserve: "
                 "--burst-percentile 100 covers it.",
                 blocks_phrase(text->arena, &headroom->needs, worst_blocks));
    }
}

static void say_watermarks(Text *text, const Headroom *headroom)
{
    const Budget *quickest = headroom_quickest(headroom);
    const int64_t low = quickest->watermarks.low_blocks;
    const Needs *needs = &headroom->needs;
    if (low <= 0) {
        return;
    }
    text_add(text, " Shed load below %s free blocks, where vllm:kv_cache_usage_perc passes %.3f",
             show_count(text->arena, (double)low), needs_usage_at(needs, low));
    if (quickest != headroom_tightest(headroom)) {
        text_add(text, " (for a reaction of %s)", show_time(text->arena, quickest->window_s));
    }
    text_add(text, "%s.",
             needs->pool_blocks - needs->active_blocks < low
                 ? "; the planned load passes that mark even with no burst"
                 : "");
}

static void say_trials(Text *text, const cJSON *trials)
{
    double preemptions[2] = {0};
    double rejected[2] = {0};
    bool tried_on = false;
    const cJSON *trial = NULL;
    cJSON_ArrayForEach (trial, trials) {
        const bool on = cJSON_IsTrue(json_at(trial, "marks"));
        tried_on |= on;
        preemptions[on] += json_number_at(trial, "preemptions", 0);
        rejected[on] += json_number_at(trial, "rejected", 0);
    }
    Arena *arena = text->arena;
    const char *refused = show_counted(arena, MAX(0, rejected[1] - rejected[0]), "request");
    if (tried_on && preemptions[0] + preemptions[1] > 0) {
        text_add(
            text,
            " Over all replays of the worst windows, the marks took preemptions from %s to %s, "
            "and refused %s.",
            show_count(arena, preemptions[0]), show_count(arena, preemptions[1]), refused);
    } else if (tried_on) {
        text_add(text,
                 " No replay of the worst windows preempted, with the marks or without; they "
                 "refused %s.",
                 refused);
    }
}

/* Returns whether the overload outlasts any window. */
static bool say_overload(Text *text, const Headroom *headroom)
{
    const ReplicaDemand *demand = headroom->demand;
    const Budget *outlasted = NULL;
    for (size_t i = 0; i < headroom->budgets.count; i++) {
        const Budget *budget = &headroom->budgets.items[i];
        outlasted = demand->longest_overload_s > budget->window_s ? budget : outlasted;
    }
    if (demand->falls_behind) {
        text_add(text, " The overload outlasts every window, as the queue grows to the end even "
                       "with no limit on blocks: no reserve covers that, and short of more "
                       "replicas only admission control can help.");
    } else if (outlasted != NULL) {
        text_add(text,
                 " Demand stays above the pool for %s on end, so the overload outlasts the %s "
                 "window: no reserve covers that, and only admission control can help.",
                 show_time(text->arena, demand->longest_overload_s),
                 show_time(text->arena, outlasted->window_s));
    }
    return demand->falls_behind || outlasted != NULL;
}

void advice_to_json(Arena *arena, const Headroom *headroom, cJSON *result)
{
    const ReplicaDemand *demand = headroom->demand;
    Text text = {.arena = arena};
    if (headroom_misses_hit_rate(headroom)) {
        text_add(&text, "No pool reaches a hit rate of %s: what follows is for the ceiling, %s. ",
                 show_share(arena, demand->target_hit_rate),
                 show_share(arena, demand->ceiling_hit_rate));
    }
    say_budget(&text, headroom);
    if (demand != NULL) {
        say_worst_burst(&text, headroom);
    }
    say_watermarks(&text, headroom);
    if (demand != NULL) {
        const Cause cause = cause_of(arena, headroom);
        cJSON *overload = json_add_object(arena, result, "overload");
        json_add_number(arena, overload, "longest_s", demand->longest_overload_s);
        json_add_bool(arena, overload, "outlasts_window", say_overload(&text, headroom));
        json_add_string(arena, result, "growth_source", cause.source);
        json_add_string(arena, result, "remedy", cause.remedy);
        text_add(&text, " %s", cause.remedy);
        say_trials(&text, headroom->trials);
    }
    json_add_string(arena, result, "finding", text_string(&text));
}
